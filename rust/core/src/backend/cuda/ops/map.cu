// Elementwise work. A team has one run.

#include "../activation.cuh"
#include "job.cuh"

// The draws are those of SplitMix64, as in java.util.SplittableRandom. This one is in [0, 1).
template <typename T>
__device__ __forceinline__ T uniform(u64 seed, u64 draw) {
  u64 z = seed + (draw + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  z ^= z >> 31;
  return sizeof(T) == 4 ? T(unsigned(z >> 40)) * T(0x1p-24) : T(z >> 11) * T(0x1p-53);
}

template <typename T>
__device__ __noinline__ T normal(u64 seed, u64 draw) { return sqrt(-2 * log(1 - uniform<T>(seed, 2 * draw))) * cospi(2 * uniform<T>(seed, 2 * draw + 1)); }

// The long forms in double would be too much code to repeat for each element.
__device__ __noinline__ double activated_wide(double x, int activation) { return activated(x, activation); }
__device__ __noinline__ double gradient_wide(double x, double above, int activation) { return gradient(x, above, activation); }

template <typename T, int ACTIVATION>
__device__ __forceinline__ void activate(const Job& job, Run<T>& x, Run<T>& y) {
  if constexpr (sizeof(T) == 8) {
    FOR_EACH x[i] = job.code == ACTIVATE ? activated_wide(x[i] + y[i], job.detail) : gradient_wide(x[i], y[i], job.detail);
  } else if (job.detail != ACTIVATION) {
    if constexpr (ACTIVATION > NONE) activate<T, ACTIVATION - 1>(job, x, y);
  } else if (job.code == ACTIVATE) {
    FOR_EACH x[i] = activated(x[i] + y[i], ACTIVATION);
  } else {
    FOR_EACH x[i] = gradient(x[i], y[i], ACTIVATION);
  }
}

template <typename T>
__device__ __forceinline__ void map(const Job& job) {
  const Team team(job);
  const Place place = team.place(team.start);
  if (place.count <= 0) return;
  Run<T> x = place.load<T>(job.slots[1], job.aligned), y = place.load<T>(job.slots[2], job.aligned);
  const auto draw = [&](int i) { return place.row * job.draws[0] + place.column(i) * job.draws[1]; };
  switch (job.code) {
    case ADD: FOR_EACH x[i] += y[i]; break;
    case SUBTRACT: FOR_EACH x[i] -= y[i]; break;
    case MULTIPLY: FOR_EACH x[i] *= y[i]; break;
    case DIVIDE: FOR_EACH x[i] /= y[i]; break;
    case MAXIMUM: FOR_EACH x[i] = larger(x[i], y[i]); break;
    case MINIMUM: FOR_EACH x[i] = -larger(-x[i], -y[i]); break;
    case UNIFORM: FOR_EACH x[i] = fma(y[i] - x[i], uniform<T>(job.seed, draw(i)), x[i]); break;
    case NORMAL: FOR_EACH x[i] = fma(y[i], normal<T>(job.seed, draw(i)), x[i]); break;
    default: activate<T, SILU>(job, x, y);
  }
  place.store(job.slots[0], job.aligned, x);
}

template <typename T>
__device__ __forceinline__ void adam(const Job& job) {
  const Team team(job);
  const Place place = team.place(team.start);
  if (place.count <= 0) return;
  Run<T> w = place.load<T>(job.slots[0], job.aligned), g = place.load<T>(job.slots[1], job.aligned);
  Run<T> mean = place.load<T>(job.slots[3], job.aligned), square = place.load<T>(job.slots[4], job.aligned);
  const T step = Place{0, 0, 1, 1}.load<T>(job.slots[2], false)[0], gains[] = {T(job.numbers[1]), T(job.numbers[2])};
  const T rate = T(job.numbers[0]) / -expm1(step * log1p(-gains[0])), unbias = rsqrt(-expm1(step * log1p(-gains[1])));
  FOR_EACH {
    mean[i] += gains[0] * (g[i] - mean[i]);
    square[i] += gains[1] * (g[i] * g[i] - square[i]);
    w[i] = w[i] * T(job.numbers[4]) - rate * mean[i] / (sqrt(square[i]) * unbias + T(job.numbers[3]));
  }
  place.store(job.slots[0], job.aligned, w);
  place.store(job.slots[3], job.aligned, mean);
  place.store(job.slots[4], job.aligned, square);
}

KERNELS(map, 5, 3)
KERNELS(adam, 4, 2)

template <typename Unit>
__device__ __forceinline__ void copy_run(const Job& job, const Place& place, i64 source) {
  Unit units[RUN];
  FOR_EACH if (i < place.count) units[i] = *(const Unit*)job.slots[1].at(source, place.column(i));
  FOR_EACH if (i < place.count) *(Unit*)job.slots[0].at(place.row, place.column(i)) = units[i];
}

// A column here is a unit of `code` bytes. The first draw is the number of the source's rows.
extern "C" __global__ void __launch_bounds__(THREADS) gather(const Job job) {
  const Team team(job);
  if (!team.exists()) return;
  const Place place = team.place(team.start);
  const u64 source = load_index(job.slots[2], team.row, 0);
  if (source >= job.draws[0]) return;
  switch (job.code) {
    case 1: copy_run<char>(job, place, source); break;
    case 2: copy_run<short>(job, place, source); break;
    case 4: copy_run<int>(job, place, source); break;
    case 8: copy_run<i64>(job, place, source); break;
    default: copy_run<uint4>(job, place, source);
  }
}

// Batches of matrices too small to share among threads. A thread makes a few neighbouring outputs straight from the
// cache, so that memory is the only limit. The struct mirrors tiny_batch.rs.

typedef long long i64;

constexpr int THREADS = 256;

struct Operand {
  void* first;
  i64 row_stride, column_stride, step;
};

struct Job {
  Operand a, b, c;
  double alpha, beta;
  unsigned rows, columns, depth, threads;
};

template <typename T, int N>
struct alignas(N * sizeof(T)) Run {
  T values[N];
};

template <int N, typename T>
__device__ __forceinline__ Run<T, N> load(const T* first, i64 stride) {
  if (stride == 1) return *(const Run<T, N>*)first;
  Run<T, N> run;
#pragma unroll
  for (int i = 0; i < N; i++) run.values[i] = first[i * stride];
  return run;
}

// A thread makes RUN rows of RUN columns. Every extent is a multiple of RUN, and every run is aligned.
template <typename T, int RUN>
__device__ __forceinline__ void multiply(const Job& job) {
  const unsigned thread = blockIdx.x * THREADS + threadIdx.x, down = job.rows / RUN, across = job.columns / RUN;
  if (thread >= job.threads) return;
  const unsigned row = thread % down * RUN, column = thread / down % across, matrix = thread / down / across;
  const T* __restrict__ a = (const T*)job.a.first + matrix * job.a.step + row * job.a.row_stride;
  const T* __restrict__ b = (const T*)job.b.first + matrix * job.b.step + column * job.b.column_stride;
  T* c = (T*)job.c.first + matrix * job.c.step + row + column * job.c.column_stride;

  Run<T, RUN> sums[RUN] = {};
#pragma unroll(RUN == 1 ? 4 : 1)
  for (unsigned from = 0; from < job.depth; from += RUN) {
    Run<T, RUN> x[RUN], y[RUN];
#pragma unroll
    for (int k = 0; k < RUN; k++) x[k] = load<RUN>(a + (from + k) * job.a.column_stride, job.a.row_stride);
#pragma unroll
    for (int j = 0; j < RUN; j++) y[j] = load<RUN>(b + from * job.b.row_stride + j * across * job.b.column_stride, job.b.row_stride);
#pragma unroll
    for (int i = 0; i < RUN * RUN * RUN; i++) {
      const int r = i % RUN, k = i / RUN % RUN, j = i / RUN / RUN;
      sums[j].values[r] += x[k].values[r] * y[j].values[k];
    }
  }
#pragma unroll
  for (int j = 0; j < RUN; j++) {
    Run<T, RUN>*to = (Run<T, RUN>*)(c + j * across * job.c.column_stride), result = {};
    if (T(job.beta) != 0) result = *to;
#pragma unroll
    for (int r = 0; r < RUN; r++) result.values[r] = T(job.alpha) * sums[j].values[r] + T(job.beta) * result.values[r];
    *to = result;
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) batch_f64(const Job job) { multiply<double, 1>(job); }
extern "C" __global__ void __launch_bounds__(THREADS) batch_f32(const Job job) { multiply<float, 1>(job); }
extern "C" __global__ void __launch_bounds__(THREADS) batch_f32_by_4(const Job job) { multiply<float, 4>(job); }

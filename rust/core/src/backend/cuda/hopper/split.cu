// The passes before a product on the tensor cores: `scan` sums up each line of the inputs and the terms of a few
// outputs, `judge` decides from that whether the product would be as accurate as plain FP32, and `split` writes
// the halves. The structs mirror mod.rs.

#include "layout.cuh"

// Four threads share a line, and each takes RUN neighbouring elements of every slab, of AHEAD slabs at a time.
constexpr int THREADS = 256, LINES = THREADS / 4, RUN = 8, AHEAD = 4;

struct Input {
  const float* first;
  i64 line_stride, depth_stride, lines;
  // For each line, padded to whole tiles, the power of two that undoes its scaling.
  float* scales;
  char* slabs;
};

// Of one segment of one line. Magnitudes are kept as bits, which have the same order, with NaN above all.
struct Summary {
  unsigned largest, least_less_one, nonzero, eighths_of_logs;
  float sum;
};

// Of the terms in one segment of one output. The lines alone do not show how their elements meet.
struct Probe {
  float largest, sum;
  // The sum of the terms, and of their squares.
  double total, squares;
  // Of the running sums that FP32 would round, from the segment's start: their number, their sum and their squares.
  double steps, runs, squares_of_runs;
};

// So many threads share each probe.
constexpr int PROBES = 32, CREW = 16;
// With fewer roundings than this, FP32 can err less than the dropped products of low halves do, if those are all alike.
constexpr int FEWEST_STEPS = 100;

// Each is the most that any line of an input has, as the bits of a float that is not negative.
enum Measure { LARGEST, INVERSE_OF_LARGEST, INVERSE_OF_LEAST, SPAN, PEAK, ZEROS, SHORTFALL, MEASURES };

struct Findings {
  unsigned verdict, blocks_done, probes_object, worst[2][MEASURES];
};

struct Job {
  // The second has no lines if it is the first again.
  Input inputs[2];
  i64 depth, segment;
  Summary* summaries;
  Probe* probes;
  Findings* findings;
  volatile u64* mailbox;
};

__device__ __forceinline__ i64 padded(i64 lines) { return (lines + TILE - 1) / TILE * TILE; }

// The lines of both inputs, each padded, are numbered together.
struct Line {
  int side;
  i64 index;
  Input input;

  __device__ __forceinline__ Line(const Job& job, i64 number) {
    side = number >= padded(job.inputs[0].lines);
    index = number - side * padded(job.inputs[0].lines);
    input = side ? job.inputs[1] : job.inputs[0];
  }
};

// Calls `use` with this thread's run of each slab of a segment, and the slab's number.
template <typename Use>
__device__ __forceinline__ void for_each_run(const Job& job, const Line& line, i64 segment, Use use) {
  const i64 stride = line.input.depth_stride, end = min(job.depth, (segment + 1) * job.segment);
  const i64 limit = line.index < line.input.lines ? end : 0;
  const float* first = line.input.first + line.index * line.input.line_stride;
  const bool wide = stride == 1 && ((u64)line.input.first | line.input.line_stride * 4) % 16 == 0;
  for (i64 from = segment * job.segment; from < end; from += AHEAD * STEP) {
    const i64 own = from + threadIdx.x % 4 * RUN;
    const float* at = first + own * stride;
    const int left = max(0ll, min(limit - own, (i64)AHEAD * STEP));
    float x[AHEAD][RUN];
    if (wide && left >= (AHEAD - 1) * STEP + RUN) {
#pragma unroll
      for (int i = 0; i < AHEAD * RUN; i += 4) *(float4*)&x[i / RUN][i % RUN] = __ldg((const float4*)(at + i / RUN * STEP + i % RUN));
    } else {
#pragma unroll
      for (int i = 0; i < AHEAD * RUN; i++) {
        const int k = i / RUN * STEP + i % RUN;
        x[i / RUN][i % RUN] = k < left ? __ldg(at + k * stride) : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < AHEAD; i++) {
      if (from + i * STEP < end) use(x[i], from / STEP + i);
    }
  }
}

template <typename T>
__device__ __forceinline__ T across(T value, int lanes) { return __shfl_xor_sync(~0u, value, lanes); }

// CREW threads follow one output, of a row and a column that are scattered by irrational steps.
__device__ __forceinline__ void probe(const Job& job, unsigned number) {
  const Input a = job.inputs[0], b = job.inputs[1].lines ? job.inputs[1] : a;
  const float* row = a.first + __umul64hi(number * 0xc13fa9a902a6328full, a.lines) * a.line_stride;
  const float* column = b.first + __umul64hi(~(number * 0x91e10da5c79e7b1dull), b.lines) * b.line_stride;
  const i64 end = min(job.depth, (blockIdx.y + 1) * job.segment);
  Probe p = {};
  for (i64 from = blockIdx.y * job.segment; from < end; from += AHEAD * STEP) {
    float terms[AHEAD * STEP / CREW];
#pragma unroll
    for (int i = 0; i < AHEAD * STEP / CREW; i++) {
      const i64 k = from + i * CREW + threadIdx.x % CREW;
      terms[i] = k < end ? __ldg(row + k * a.depth_stride) * __ldg(column + k * b.depth_stride) : 0;
    }
#pragma unroll
    for (const float term : terms) {
      float ahead = term;
      for (int lanes = 1; lanes < CREW; lanes *= 2) {
        const float earlier = __shfl_up_sync(~0u, ahead, lanes, CREW);
        ahead += threadIdx.x % CREW >= lanes ? earlier : 0;
      }
      const double run = p.total + ahead;
      p.total += __shfl_sync(~0u, ahead, CREW - 1, CREW);
      p.largest = max(p.largest, fabsf(term)), p.sum += fabsf(term), p.squares += (double)term * term;
      if (fabsf(term) > 0x1p-20 * fabs(run)) p.steps++, p.runs += run, p.squares_of_runs += run * run;
    }
  }
  for (int lanes = 1; lanes < CREW; lanes *= 2) {
    p.largest = max(p.largest, across(p.largest, lanes)), p.sum += across(p.sum, lanes), p.squares += across(p.squares, lanes);
    p.steps += across(p.steps, lanes), p.runs += across(p.runs, lanes), p.squares_of_runs += across(p.squares_of_runs, lanes);
  }
  if (threadIdx.x % CREW == 0) job.probes[blockIdx.y * PROBES + number] = p;
}

// The first blocks of each row of the grid are the probes'.
constexpr int PROBING = PROBES * CREW / THREADS;

extern "C" __global__ void __launch_bounds__(THREADS) scan(const Job job) {
  follow_the_last_kernel();
  if (blockIdx.x + blockIdx.y + threadIdx.x == 0) *job.findings = {};
  if (blockIdx.x < PROBING) return probe(job, (blockIdx.x * THREADS + threadIdx.x) / CREW);
  const i64 number = (i64)(blockIdx.x - PROBING) * LINES + threadIdx.x / 4;
  Summary s = {0, ~0u};
  for_each_run(job, Line(job, number), blockIdx.y, [&](const float (&x)[RUN], i64) {
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const unsigned bits = __float_as_uint(x[i]) & 0x7fffffff;
      // A float's bits are 127 more than its logarithm, or a little less.
      s = {max(s.largest, bits), min(s.least_less_one, bits - 1), s.nonzero + (bits != 0), s.eighths_of_logs + (bits >> 20), s.sum + fabsf(x[i])};
    }
  });
#pragma unroll
  for (int lane = 1; lane < 4; lane *= 2) {
    s = {max(s.largest, across(s.largest, lane)), min(s.least_less_one, across(s.least_less_one, lane)), s.nonzero + across(s.nonzero, lane),
         s.eighths_of_logs + across(s.eighths_of_logs, lane), s.sum + across(s.sum, lane)};
  }
  if (threadIdx.x % 4 == 0) job.summaries[(i64)blockIdx.y * (gridDim.x - PROBING) * LINES + number] = s;
}

// Each test is written so that NaN fails it.
__device__ __forceinline__ bool is_safe(const float* a, const float* b, float depth) {
  // Nothing is infinite, NaN or subnormal, and no sum can come near either end of FP32's range.
  const bool ordinary = depth * a[LARGEST] <= 0x1p126f && depth * b[LARGEST] <= 0x1p126f &&
                        depth * a[LARGEST] * b[LARGEST] <= 0x1p126f && max(a[INVERSE_OF_LEAST], b[INVERSE_OF_LEAST]) <= 0x1p126f &&
                        max(a[INVERSE_OF_LARGEST], b[INVERSE_OF_LARGEST]) <= 0x1p100f &&
                        a[INVERSE_OF_LARGEST] * b[INVERSE_OF_LARGEST] <= 0x1p90f;
  // FP32 rounds one product once, and the split form three times. So no term may outweigh the rest of its sum.
  const bool spread = a[PEAK] * b[PEAK] <= depth / 2;
  // An element under 2^-27 of its line's largest is kept only to 2^-50 of that. That is under a rounding error of
  // the sum of the terms' magnitudes, if their geometric mean, over the places where no line can be 0, is large enough.
  const float common = depth - a[ZEROS] - b[ZEROS];
  const bool in_range = max(a[SPAN], b[SPAN]) <= 0x1p27f ||
                        (common > 0 && (a[SHORTFALL] + b[SHORTFALL]) / common + __log2f(depth / common) <= 25);
  return ordinary && spread && in_range;
}

// Whether one term outweighs the rest of an output, or its terms are few, or they cancel as they come: FP32's partial sums then stay
// small, and its errors with them. A warp calls this, with a lane for each probe.
__device__ __forceinline__ bool probes_object(const Job& job) {
  Probe p = {};
#pragma unroll 8
  for (i64 from = 0, at = threadIdx.x % PROBES; from < job.depth; from += job.segment, at += PROBES) {
    const Probe part = job.probes[at];
    p.largest = max(p.largest, part.largest), p.sum += part.sum, p.squares += part.squares;
    p.squares_of_runs += part.squares_of_runs + p.total * (2 * part.runs + p.total * part.steps);
    p.total += part.total, p.steps += part.steps;
  }
  // FP32's squared errors go by the running sums and ours by the terms, and are a quarter of ours at a ratio of 6. Terms
  // with random signs give half their number.
  float ratio = p.sum > 0 ? min(p.squares_of_runs / p.squares, 12.) : 12;
  float steps = p.sum > 0 ? min(p.steps, 2. * FEWEST_STEPS) : FEWEST_STEPS;
  for (int lanes = 1; lanes < PROBES; lanes *= 2) ratio += across(ratio, lanes), steps += across(steps, lanes);
  return __any_sync(~0u, p.largest > 0.6f * p.sum || ratio < 7 * PROBES || steps < FEWEST_STEPS * PROBES);
}

extern "C" __global__ void __launch_bounds__(THREADS) judge(const Job job) {
  follow_the_last_kernel();
  const i64 number = (i64)blockIdx.x * THREADS + threadIdx.x, all = padded(job.inputs[0].lines) + padded(job.inputs[1].lines);
  if (number < all) {
    unsigned most = 0, least_less_one = ~0u;
    i64 nonzero = 0, eighths_of_logs = 0;
    float sum = 0;
#pragma unroll 8
    for (i64 from = 0, at = number; from < job.depth; from += job.segment, at += all) {
      const Summary s = job.summaries[at];
      most = max(most, s.largest), least_less_one = min(least_less_one, s.least_less_one);
      nonzero += s.nonzero, eighths_of_logs += s.eighths_of_logs, sum += s.sum;
    }
    const Line line(job, number);
    line.input.scales[line.index] = most ? __uint_as_float(max(most >> 23, 15u) - 14 << 23) : 1;
    const float largest = __uint_as_float(most), least = __uint_as_float(least_less_one + 1);
    // The shortfall is the sum of the logarithms of the largest over each element that is not 0.
    const float measures[MEASURES] = {largest, 1 / largest, 1 / least, largest / least, largest / sum * job.depth, (float)(job.depth - nonzero),
                                      (nonzero * ((most >> 20) + 2) - eighths_of_logs) / 8.f};
#pragma unroll
    for (int i = 0; i < MEASURES; i++) {
      // A line of zeros gives exact zeros.
      const unsigned worst = __reduce_max_sync(~0u, most ? __float_as_uint(measures[i]) : 0);
      if (threadIdx.x % 32 == 0) atomicMax(&job.findings->worst[line.side][i], worst);
    }
  } else if (number < all + PROBES) {
    const bool objects = probes_object(job);
    if (number == all) job.findings->probes_object = objects;
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0 && atomicAdd(&job.findings->blocks_done, 1) == gridDim.x - 1) {
    __threadfence();
    float worst[2][MEASURES];
#pragma unroll
    for (int i = 0; i < 2 * MEASURES; i++) {
      worst[i / MEASURES][i % MEASURES] = __uint_as_float(__ldcg(&job.findings->worst[i >= MEASURES && job.inputs[1].lines][i % MEASURES]));
    }
    const bool safe = !__ldcg(&job.findings->probes_object) && is_safe(worst[0], worst[1], job.depth);
    *job.mailbox = job.findings->verdict = safe ? SPLIT : PLAIN;
  }
}

// Rounds two floats to halves, and leaves what remains of each.
__device__ __forceinline__ unsigned take_halves(float& x, float& y) {
  unsigned pair;
  float near_x, near_y;
  asm("{ .reg .f16 x, y; cvt.rn.f16x2.f32 %0, %4, %3; mov.b32 {x, y}, %0; cvt.f32.f16 %1, x; cvt.f32.f16 %2, y; }"
      : "=r"(pair), "=f"(near_x), "=f"(near_y)
      : "f"(x), "f"(y));
  x = (x - near_x) * LO_SCALE, y = (y - near_y) * LO_SCALE;
  return pair;
}

extern "C" __global__ void __launch_bounds__(THREADS) split(const Job job) {
  follow_the_last_kernel();
  if (__ldcg(&job.findings->verdict) != SPLIT) return;
  // It starts where the scan ended, which the cache still holds.
  const Line line(job, (i64)(gridDim.x - 1 - blockIdx.x) * LINES + threadIdx.x / 4);
  const float scale = 1 / line.input.scales[line.index];
  char* slabs = line.input.slabs + line.index / TILE * ((job.depth + STEP - 1) / STEP) * SLAB_BYTES;
  for_each_run(job, line, gridDim.y - 1 - blockIdx.y, [&](float (&x)[RUN], i64 slab) {
#pragma unroll
    for (int i = 0; i < RUN; i++) x[i] *= scale;
#pragma unroll
    for (int part = 0; part < 2; part++) {
      *(uint4*)(slabs + slab * SLAB_BYTES + chunk_offset(line.index % TILE, 4 * part + threadIdx.x % 4)) = {
          take_halves(x[0], x[1]), take_halves(x[2], x[3]), take_halves(x[4], x[5]), take_halves(x[6], x[7])};
    }
  });
}

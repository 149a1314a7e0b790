// Very many short, aligned rows of FP16 or BF16 times a vector, into FP32: the scores of one query. The struct and the
// constants mirror half_gemv.rs.

#include "halves.cuh"

typedef long long i64;

// A team of LANES threads takes ROWS rows.
constexpr int THREADS = 256, LANES = 16, ROWS = 4;

// The stride and the depth are in units of eight elements.
struct Job {
  const uint4 *a, *x;
  float* y;
  i64 stride, rows;
  int depth, type;
  float alpha, beta;
};

template <int TYPE>
__device__ __forceinline__ void multiply(const Job& job) {
  const i64 top = ((i64)blockIdx.x * THREADS + threadIdx.x) / LANES * ROWS;
  float sums[ROWS] = {};
#pragma unroll 3
  for (int k = threadIdx.x % LANES; k < job.depth; k += LANES) {
    const uint4 x = __ldg(job.x + k);
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
      const uint4 a = __ldg(job.a + min(top + row, job.rows - 1) * job.stride + k);
#pragma unroll
      for (int i = 0; i < 8; i++) sums[row] += widened(a, i, TYPE) * widened(x, i, TYPE);
    }
  }
  float own = 0;
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    for (int lanes = 1; lanes < LANES; lanes *= 2) sums[row] += __shfl_xor_sync(~0u, sums[row], lanes);
    if (threadIdx.x % LANES == row) own = job.alpha * sums[row];
  }
  const i64 row = top + threadIdx.x % LANES;
  if (threadIdx.x % LANES < ROWS && row < job.rows) job.y[row] = job.beta == 0 ? own : own + job.beta * job.y[row];
}

extern "C" __global__ void __launch_bounds__(THREADS, 3) half_gemv(const Job job) {
  if (job.type == FLOAT16) multiply<FLOAT16>(job);
  else multiply<BFLOAT16>(job);
}

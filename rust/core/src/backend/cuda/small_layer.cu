// An FP32 layer with few outputs, whose time is the wait for memory. So a block makes only a few of them, and its
// threads share the depth, along which both inputs are contiguous. The struct mirrors small_layer.rs.

#include "activation.cuh"

typedef long long i64;

constexpr int THREADS = 128, WARPS = THREADS / 32, AHEAD = 8;

struct Operand {
  float* first;
  i64 row_stride, column_stride;
};

struct Job {
  Operand a, b, c, bias;
  int rows, columns, depth, activation;
};

template <int ROWS, int COLUMNS>
__device__ __forceinline__ void layer(const Job& job) {
  constexpr int OUTPUTS = ROWS * COLUMNS;
  const int top = blockIdx.x * ROWS, left = blockIdx.y * COLUMNS, row = top + threadIdx.x % ROWS, column = left + threadIdx.x / ROWS;
  const bool writes = threadIdx.x < OUTPUTS && row < job.rows && column < job.columns;
  const float bias = writes && job.bias.first ? job.bias.first[row * job.bias.row_stride + column * job.bias.column_stride] : 0;

  float sums[OUTPUTS] = {};
  for (int from = threadIdx.x; from < job.depth; from += AHEAD * THREADS) {
    float x[AHEAD][ROWS + COLUMNS];
#pragma unroll
    for (int line = 0; line < ROWS + COLUMNS; line++) {
      const float* at = from + (line < ROWS ? job.a.first + min(top + line, job.rows - 1) * job.a.row_stride
                                            : job.b.first + min(left + line - ROWS, job.columns - 1) * job.b.column_stride);
#pragma unroll
      for (int k = 0; k < AHEAD; k++) x[k][line] = from + k * THREADS < job.depth ? __ldg(at + k * THREADS) : 0;
    }
#pragma unroll
    for (int i = 0; i < AHEAD * OUTPUTS; i++) sums[i % OUTPUTS] += x[i / OUTPUTS][i % ROWS] * x[i / OUTPUTS][ROWS + i % OUTPUTS / ROWS];
  }

  // At each step a lane keeps half of its sums, and adds its partner's half of those.
  int own = 0;
#pragma unroll
  for (int step = 0; step < 5; step++) {
    const int half = OUTPUTS / 2 >> step, lane = 16 >> step;
    const bool upper = threadIdx.x & lane;
    if (half == 0) sums[0] += __shfl_xor_sync(~0u, sums[0], lane);
#pragma unroll
    for (int i = 0; i < OUTPUTS / 2; i++) {
      const float low = sums[i], high = sums[i + half];
      if (i < half) sums[i] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, lane);
    }
    own += upper * half;
  }
  __shared__ float of_warps[WARPS][OUTPUTS];
#pragma unroll
  for (int i = 0; i < (OUTPUTS + 31) / 32; i++) {
    if (OUTPUTS >= 32 || threadIdx.x % (32 / min(OUTPUTS, 32)) == 0) of_warps[threadIdx.x / 32][own + i] = sums[i];
  }
  __syncthreads();
  if (writes) {
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; warp++) sum += of_warps[warp][threadIdx.x];
    job.c.first[row * job.c.row_stride + column * job.c.column_stride] = activated(sum + bias, job.activation);
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) layer_4x1(const Job job) { layer<4, 1>(job); }
extern "C" __global__ void __launch_bounds__(THREADS, 2) layer_8x8(const Job job) { layer<8, 8>(job); }

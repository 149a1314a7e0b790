// A layer's bias and activation, where cuBLASLt cannot fuse them. The struct mirrors activate.rs.

#include "activation.cuh"

typedef long long i64;

enum Type { FLOAT16 = 6, BFLOAT16, FLOAT32, FLOAT64 };

constexpr int THREADS = 256, EACH = 4;

struct Operand {
  void* first;
  i64 row_stride, column_stride;
};

struct Job {
  Operand matrix, bias;
  i64 rows, columns;
  int type, activation;
};

template <typename T>
struct Plain {
  typedef T Value;
  T value;
  __device__ T get() const { return value; }
  __device__ void set(T x) { value = x; }
};

struct Half {
  typedef float Value;
  unsigned short bits;
  __device__ float get() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  __device__ void set(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
};

struct Bfloat {
  typedef float Value;
  unsigned short bits;
  __device__ float get() const { return __uint_as_float((unsigned)bits << 16); }
  __device__ void set(float x) {
    unsigned all = __float_as_uint(x);
    bits = x != x ? all >> 16 | 0x40 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
};

template <typename Element>
__device__ __forceinline__ void run(const Job& job) {
  const i64 first = (i64)blockIdx.x * THREADS * EACH + threadIdx.x;
  for (i64 column = blockIdx.y; column < job.columns; column += gridDim.y) {
    Element* values = (Element*)job.matrix.first + column * job.matrix.column_stride;
    const Element* bias = (const Element*)job.bias.first + column * job.bias.column_stride;
    typename Element::Value x[EACH] = {};
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      i64 row = first + k * THREADS;
      if (row < job.rows) x[k] = values[row * job.matrix.row_stride].get();
      if (row < job.rows && job.bias.first) x[k] += bias[row * job.bias.row_stride].get();
    }
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      i64 row = first + k * THREADS;
      if (row < job.rows) values[row * job.matrix.row_stride].set(activated(x[k], job.activation));
    }
  }
}

extern "C" __global__ void __launch_bounds__(THREADS) activate(const Job job) {
  switch (job.type) {
    case FLOAT16: run<Half>(job); break;
    case BFLOAT16: run<Bfloat>(job); break;
    case FLOAT32: run<Plain<float>>(job); break;
    default: run<Plain<double>>(job);
  }
}

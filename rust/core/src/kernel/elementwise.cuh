// The frame of a user's elementwise expression. elementwise.rs defines WIDTH before it, and adds the expression
// and the kernel after it.

namespace ferrule {

typedef long long i64;

// The 16-bit floating-point types are computed as float, and need no header.
struct half {
  unsigned short bits;
  half() = default;
  __device__ half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  __device__ operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct bfloat {
  unsigned short bits;
  bfloat() = default;
  __device__ bfloat(float value) {
    unsigned all = __float_as_uint(value);
    bits = value != value ? all >> 16 | 0x40 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
  __device__ operator float() const { return __uint_as_float((unsigned)bits << 16); }
};

// Any byte but 0 is true.
struct boolean {
  unsigned char byte;
  boolean() = default;
  __device__ boolean(bool value) : byte(value) {}
  __device__ operator bool() const { return byte != 0; }
};

constexpr int THREADS = 256, EACH = WIDTH > 1 ? WIDTH : 8;

template <typename T>
struct alignas(EACH * sizeof(T) < 16 ? EACH * sizeof(T) : 16) Values {
  T at[EACH];
};

// Which elements a thread has. With a WIDTH above 1 the operands are aligned vectors with no gaps, and a thread
// moves its neighbouring elements in one access. Otherwise its elements are a block apart, and the operands are
// vectors with no gaps if WIDTH is 1, and have any strides if it is 0.
struct Share {
  i64 row[EACH], column[EACH];
  bool inside[EACH];

  __device__ __forceinline__ Share(i64 rows, i64 count) {
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      i64 index = (i64)blockIdx.x * THREADS * EACH + (WIDTH > 1 ? threadIdx.x * EACH + k : k * THREADS + threadIdx.x);
      inside[k] = index < count;
      column[k] = WIDTH > 0 || rows == count ? 0 : index / rows;
      row[k] = index - column[k] * rows;
    }
  }
};

template <typename T>
struct Array {
  T* first;
  i64 row_stride, column_stride;

  __device__ __forceinline__ T* place(const Share& share, int k) const {
    return first + (WIDTH > 0 ? share.row[k] : share.row[k] * row_stride + share.column[k] * column_stride);
  }

  __device__ __forceinline__ Values<T> load(const Share& share) const {
    if (WIDTH > 1 && share.inside[EACH - 1]) return *(const Values<T>*)place(share, 0);
    Values<T> values = {};
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      if (share.inside[k]) values.at[k] = *place(share, k);
    }
    return values;
  }

  __device__ __forceinline__ void store(const Share& share, const Values<T>& values) const {
    if (WIDTH > 1 && share.inside[EACH - 1]) {
      *(Values<T>*)place(share, 0) = values;
      return;
    }
#pragma unroll
    for (int k = 0; k < EACH; k++) {
      if (share.inside[k]) *place(share, k) = values.at[k];
    }
  }
};

template <typename T>
struct Scalar {
  T value;

  __device__ __forceinline__ Values<T> load(const Share&) const {
    Values<T> values;
#pragma unroll
    for (int k = 0; k < EACH; k++) values.at[k] = value;
    return values;
  }
};

template <typename T, typename Function, typename... Inputs>
__device__ __forceinline__ void map(const Share& share, Array<T> output, Function function, const Inputs&... inputs) {
  // The expression must not see the zeros past the end: if it divides by one, the compiler may drop the checks.
  Values<T> results = {};
#pragma unroll
  for (int k = 0; k < EACH; k++) {
    if (share.inside[k]) results.at[k] = T(function(inputs.at[k]...));
  }
  output.store(share, results);
}

}  // namespace ferrule

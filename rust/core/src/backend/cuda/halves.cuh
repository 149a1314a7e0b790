// FP16 and BF16 as bits. The types are numbered as `DataType` numbers them.

enum Type { VALUE = -1, INT32 = 4, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

__device__ __forceinline__ float widened(unsigned short bits, int type) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return type == FLOAT16 ? x : __uint_as_float((unsigned)bits << 16);
}

// One of the eight halves in 16 bytes.
__device__ __forceinline__ float widened(uint4 all, int index, int type) {
  const unsigned pairs[] = {all.x, all.y, all.z, all.w};
  return widened(pairs[index / 2] >> index % 2 * 16, type);
}

__device__ __forceinline__ unsigned short narrowed(float x, int type) {
  unsigned short half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  const unsigned all = __float_as_uint(x);
  return type == FLOAT16 ? half : x != x ? 0x7fc0 : (all + 0x7fff + (all >> 16 & 1)) >> 16;
}

// The split form of an FP32 matrix, which split.cu writes and multiply.cu reads. mod.rs has the same constants.
//
// A line is a row of a or a column of b. It is scaled by the power of two that brings its largest magnitude to
// [2^14, 2^15), and each element x becomes hi = half(x) and lo = half((x - hi) LO_SCALE).
//
// A slab is STEP elements of each of TILE lines, padded with zeros, and a tile's slabs follow one another. A line of
// a slab is four 16-byte chunks of hi and four of lo, in the 128-byte swizzle that the tensor cores read.

typedef long long i64;
typedef unsigned long long u64;

constexpr int TILE = 128, STEP = 32, SLAB_BYTES = TILE * STEP * 4;
constexpr float LO_SCALE = 2048;

enum Verdict { SPLIT = 1, PLAIN };

__device__ __forceinline__ int chunk_offset(int line, int chunk) { return line * 128 + (chunk ^ line % 8) * 16; }

// Each kernel may start before the one before it has ended, which hides its launch. This waits for that one's writes.
__device__ __forceinline__ void follow_the_last_kernel() { asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory"); }

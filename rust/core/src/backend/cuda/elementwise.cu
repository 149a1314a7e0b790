// One kernel for every strided copy, cast and fill, by the rules of element/convert.rs. The types are arguments,
// and each branch on them is uniform and stands outside the unrolled loops, so there is no instance for each pair.
// The structs and constants mirror elementwise.rs.

typedef unsigned long long u64;
typedef long long i64;

enum Type { LITERAL = -1, BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

constexpr int THREADS = 256, TILE_BITS = 11, TILE = 1 << TILE_BITS, EACH = TILE / THREADS;

// How one operand is walked. Neighbouring threads go along its "fast" direction. Steps are in bytes.
struct Side {
  u64 address;
  i64 tile_down, tile_across, fast_step, slow_step;
  // From a thread's first element to each of its others.
  i64 steps[EACH];
  int fast_bits, type, size, along_rows;
};

struct Job {
  Side to, from;
  u64 rows, columns;
  unsigned tiles_down;
};

#define FOR_EACH _Pragma("unroll") for (int k = 0; k < EACH; k++)

__device__ __forceinline__ float as_float(u64 bits) { return __uint_as_float((unsigned)bits); }
__device__ __forceinline__ double as_double(u64 bits) { return __longlong_as_double(bits); }

// Leaves each value as an INT64, a FLOAT32 or a FLOAT64, and returns which.
__device__ __forceinline__ int widen(u64 (&v)[EACH], int type, int size) {
  if (type == BOOL) {
    FOR_EACH v[k] = v[k] != 0;
  } else if (type < INT64 && type != UINT8) {
    int spare = 64 - 8 * size;
    FOR_EACH v[k] = (i64)(v[k] << spare) >> spare;
  } else if (type == FLOAT16) {
    FOR_EACH {
      float value;
      asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)v[k]));
      v[k] = __float_as_uint(value);
    }
  } else if (type == BFLOAT16) {
    FOR_EACH v[k] = (unsigned)v[k] << 16;
  }
  return type <= INT64 ? INT64 : type == FLOAT64 ? FLOAT64 : FLOAT32;
}

__device__ __forceinline__ void to_integer(u64 (&v)[EACH], int wide, int type, int size) {
  if (type == BOOL) {
    u64 all_but_sign = wide == INT64 ? ~0ull : wide == FLOAT64 ? ~0ull >> 1 : ~0u >> 1;
    FOR_EACH v[k] = (v[k] & all_but_sign) != 0;
  } else if (wide != INT64) {
    if (wide == FLOAT32) {
      FOR_EACH v[k] = isnan(as_float(v[k])) ? 0 : __float2ll_rz(as_float(v[k]));
    } else {
      FOR_EACH v[k] = isnan(as_double(v[k])) ? 0 : __double2ll_rz(as_double(v[k]));
    }
    i64 high = type == UINT8 ? 255 : ~0ull >> (65 - 8 * size), low = type == UINT8 ? 0 : ~high;
    FOR_EACH v[k] = max(low, min(high, (i64)v[k]));
  }
}

__device__ __forceinline__ void to_float(u64 (&v)[EACH], int wide, int type) {
  if (type == FLOAT64) {
    if (wide == INT64) {
      FOR_EACH v[k] = __double_as_longlong(__ll2double_rn(v[k]));
    } else {
      FOR_EACH v[k] = __double_as_longlong(as_float(v[k]));
    }
    return;
  }
  // On the way to a 16-bit type, a value is cut and its last bit set if anything was lost, so it is rounded once.
  if (wide == INT64) {
    FOR_EACH {
      float cut = __ll2float_rz(v[k]);
      v[k] = type == FLOAT32 ? __float_as_uint(__ll2float_rn(v[k])) : __float_as_uint(cut) | ((i64)cut != (i64)v[k]);
    }
  } else if (wide == FLOAT64 && type == FLOAT32) {
    FOR_EACH v[k] = __float_as_uint(__double2float_rn(as_double(v[k])));
  } else if (wide == FLOAT64) {
    FOR_EACH {
      float cut = __double2float_rz(as_double(v[k]));
      v[k] = __float_as_uint(cut) | (cut != as_double(v[k]));
    }
  }
  if (type == FLOAT16) {
    FOR_EACH {
      unsigned short half;
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(as_float(v[k])));
      v[k] = half;
    }
  } else if (type == BFLOAT16) {
    FOR_EACH {
      unsigned bits = v[k];
      v[k] = isnan(as_float(bits)) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
  }
}

// A thread's elements of one operand's tile.
struct Walk {
  const Side& side;
  u64 first;
  int fast_left, slow_left;

  __device__ __forceinline__ Walk(const Side& side, unsigned down, unsigned across, int rows, int columns) : side(side) {
    unsigned fast = threadIdx.x & ((1 << side.fast_bits) - 1), slow = threadIdx.x >> side.fast_bits;
    first = side.address + down * side.tile_down + across * side.tile_across + fast * side.fast_step + slow * side.slow_step;
    fast_left = (side.along_rows ? columns : rows) - fast;
    slow_left = (side.along_rows ? rows : columns) - slow;
  }

  __device__ __forceinline__ bool inside(int k) const {
    return (k * THREADS & ((1 << side.fast_bits) - 1)) < fast_left && k * THREADS >> side.fast_bits < slow_left;
  }

  // A thread whose last element is inside has all of them inside, which spares it the other tests.
  template <typename T>
  __device__ __forceinline__ void load(u64 (&v)[EACH]) const {
    if (inside(EACH - 1)) {
      FOR_EACH v[k] = __ldg((const T*)(first + side.steps[k]));
    } else {
      FOR_EACH v[k] = inside(k) ? __ldg((const T*)(first + side.steps[k])) : 0;
    }
  }

  template <typename T>
  __device__ __forceinline__ void store(const u64 (&v)[EACH]) const {
    if (inside(EACH - 1)) {
      FOR_EACH __stwb((T*)(first + side.steps[k]), (T)v[k]);
    } else {
      FOR_EACH if (inside(k)) __stwb((T*)(first + side.steps[k]), (T)v[k]);
    }
  }
};

// One block moves one tile.
extern "C" __global__ void __launch_bounds__(THREADS) convert(const Job job) {
  const int height_bits = job.to.fast_bits, width_bits = TILE_BITS - height_bits;
  const unsigned across = blockIdx.x / job.tiles_down, down = blockIdx.x - across * job.tiles_down;
  const int rows = min(job.rows - ((u64)down << height_bits), (u64)TILE);
  const int columns = min(job.columns - ((u64)across << width_bits), (u64)TILE);

  u64 v[EACH];
  if (job.from.type == LITERAL) {
    FOR_EACH v[k] = job.from.address;
  } else {
    Walk source(job.from, down, across, rows, columns);
    switch (job.from.size) {
      case 1: source.load<unsigned char>(v); break;
      case 2: source.load<unsigned short>(v); break;
      case 4: source.load<unsigned>(v); break;
      default: source.load<u64>(v);
    }
    if (job.from.type != job.to.type) {
      int wide = widen(v, job.from.type, job.from.size);
      if (job.to.type <= INT64) {
        to_integer(v, wide, job.to.type, job.to.size);
      } else {
        to_float(v, wide, job.to.type);
      }
    }
  }

  if (job.from.along_rows) {
    // One pad in 64 spreads a tile's columns over the banks.
    __shared__ u64 exchange[TILE + TILE / 64];
    FOR_EACH {
      unsigned read = threadIdx.x + k * THREADS;
      unsigned written = (read & ((1 << width_bits) - 1)) << height_bits | read >> width_bits;
      exchange[written + written / 64] = v[k];
    }
    __syncthreads();
    FOR_EACH v[k] = exchange[threadIdx.x + threadIdx.x / 64 + k * (THREADS + THREADS / 64)];
  }

  Walk target(job.to, down, across, rows, columns);
  switch (job.to.size) {
    case 1: target.store<unsigned char>(v); break;
    case 2: target.store<unsigned short>(v); break;
    case 4: target.store<unsigned>(v); break;
    default: target.store<u64>(v);
  }
}

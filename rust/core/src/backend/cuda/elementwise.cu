// One kernel for every strided copy, cast and fill, by the rules of element/convert.rs. The types are arguments,
// and each branch on them is uniform and stands outside the unrolled loops, so there is no instance for each pair.
// The structs and constants mirror elementwise.rs.

typedef unsigned long long u64;
typedef long long i64;

enum Type { LITERAL = -1, BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

struct Side {
  u64 address;
  i64 row_stride, column_stride;
  int type, size;
};

struct Job {
  Side to, from;
  u64 rows, columns, tiles_down, tiles;
  unsigned height_bits, transposing;
};

constexpr int THREADS = 256, TILE_BITS = 11, TILE = 1 << TILE_BITS, EACH = TILE / THREADS;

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

// Where a thread's elements of a tile lie, when neighbouring threads walk along the "fast" direction.
struct Walk {
  u64 address[EACH];
  bool inside[EACH];

  __device__ __forceinline__ Walk(u64 base, i64 fast_step, i64 slow_step, int fast_bits, int fast_left, int slow_left) {
    FOR_EACH {
      int element = threadIdx.x + k * THREADS, fast = element & ((1 << fast_bits) - 1), slow = element >> fast_bits;
      inside[k] = fast < fast_left && slow < slow_left;
      address[k] = base + fast * fast_step + slow * slow_step;
    }
  }

  template <typename T>
  __device__ __forceinline__ void load(u64 (&v)[EACH]) const {
    FOR_EACH v[k] = inside[k] ? __ldg((const T*)address[k]) : 0;
  }

  template <typename T>
  __device__ __forceinline__ void store(const u64 (&v)[EACH]) const {
    FOR_EACH if (inside[k]) __stwb((T*)address[k], (T)v[k]);
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) convert(const Job job) {
  // One pad in 64 spreads a tile's columns over the banks.
  __shared__ u64 exchange[TILE + TILE / 64];
  const int height_bits = job.height_bits, width_bits = TILE_BITS - height_bits;
  for (u64 tile = blockIdx.x; tile < job.tiles; tile += gridDim.x) {
    u64 across = tile / job.tiles_down;
    u64 row = (tile - across * job.tiles_down) << height_bits, column = across << width_bits;
    int rows = min(job.rows - row, (u64)TILE), columns = min(job.columns - column, (u64)TILE);
    auto walk = [&](const Side& side, bool along_rows) {
      i64 down = side.row_stride * side.size, right = side.column_stride * side.size;
      return Walk(side.address + row * down + column * right, along_rows ? right : down, along_rows ? down : right,
                  along_rows ? width_bits : height_bits, along_rows ? columns : rows, along_rows ? rows : columns);
    };

    u64 v[EACH];
    if (job.from.type == LITERAL) {
      FOR_EACH v[k] = job.from.address;
    } else {
      Walk source = walk(job.from, job.transposing);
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

    if (job.transposing) {
      __syncthreads();
      FOR_EACH {
        int read = threadIdx.x + k * THREADS, written = (read & ((1 << width_bits) - 1)) << height_bits | read >> width_bits;
        exchange[written + written / 64] = v[k];
      }
      __syncthreads();
      FOR_EACH v[k] = exchange[threadIdx.x + k * THREADS + (threadIdx.x + k * THREADS) / 64];
    }

    Walk target = walk(job.to, false);
    switch (job.to.size) {
      case 1: target.store<unsigned char>(v); break;
      case 2: target.store<unsigned short>(v); break;
      case 4: target.store<unsigned>(v); break;
      default: target.store<u64>(v);
    }
  }
}

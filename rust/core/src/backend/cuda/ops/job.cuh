// What the kernels of this folder share. The struct mirrors mod.rs, and the enums mirror task.rs.
//
// A team of threads takes one part of one row, and each thread takes RUN elements at a time. An operand's type is an
// argument, so a kernel has one instance that computes in float and one in double.

#include "../halves.cuh"

typedef long long i64;
typedef unsigned long long u64;

enum Formula { ADD, SUBTRACT, MULTIPLY, DIVIDE, MAXIMUM, MINIMUM, ACTIVATE, GRADIENT, UNIFORM, NORMAL };
enum Fold { SUM, MAX, FARTHEST };
enum RowFunction { SOFTMAX, CROSS_ENTROPY, NORMALIZE, STANDARDIZE };

constexpr int THREADS = 256, RUN = 8;

#define FOR_EACH _Pragma("unroll") for (int i = 0; i < RUN; i++)
#define INFINITE __int_as_float(0x7f800000)
#define NOT_A_NUMBER __int_as_float(0x7fc00000)

// The steps are in bytes. In place of its address, a VALUE has the bits of a double.
struct Slot {
  u64 address;
  i64 row_step, column_step;
  int type;

  __device__ __forceinline__ u64 at(i64 row, i64 column) const { return address + row * row_step + column * column_step; }
};

struct Job {
  Slot slots[5];
  double numbers[5];
  i64 rows, columns, parts, part_length;
  u64 seed, draws[2];
  // The operation's own code, and a second one.
  int code, detail;
  int team_bits;
  // Whether a thread's elements are neighbours, which it can move 16 bytes at a time. If not, the team's are.
  int aligned;
};

template <typename T>
struct Run {
  T values[RUN];
  __device__ __forceinline__ T& operator[](int i) { return values[i]; }
};

// So many elements of any type, a step apart, and then padding.
template <typename T>
__device__ __noinline__ Run<T> load_spaced(u64 address, i64 step, int type, int count, T padding) {
  Run<T> x;
#define LOAD(S) FOR_EACH x[i] = i < count ? (T)*(const S*)(address + i * step) : padding
  if (type == FLOAT32) {
    LOAD(float);
  } else if (sizeof(T) == 4 || type == FLOAT16 || type == BFLOAT16) {
    FOR_EACH x[i] = i < count ? widened(*(const unsigned short*)(address + i * step), type) : padding;
  } else if (type == FLOAT64) {
    LOAD(double);
  } else if (type == INT32) {
    LOAD(int);
  } else {
    LOAD(i64);
  }
  return x;
}

template <typename T>
__device__ __noinline__ void store_spaced(u64 address, i64 step, int type, int count, Run<T> x) {
#define STORE(S, value) FOR_EACH if (i < count) *(S*)(address + i * step) = value
  if (type == FLOAT32) {
    STORE(float, x[i]);
  } else if (sizeof(T) == 8 && type == FLOAT64) {
    STORE(double, x[i]);
  } else {
    STORE(unsigned short, narrowed(x[i], type));
  }
}

template <typename S>
struct alignas(16) Aligned {
  S values[RUN];
};

// One thread's elements of a row: up to `count` of them from `first`, `spacing` columns apart. The count is not clamped
// to 0..RUN, since the JIT of CUDA 13.0 miscompiles a test of such a clamp for equality.
struct Place {
  i64 row, first;
  int spacing, count;

  __device__ __forceinline__ i64 column(int i) const { return first + i * spacing; }

  template <typename T>
  __device__ __forceinline__ Run<T> load(const Slot& slot, bool aligned, T padding = 0) const {
    Run<T> x;
    const u64 address = slot.at(row, first);
    const bool whole = aligned && count >= RUN && slot.column_step != 0;
    if (slot.type == VALUE) {
      FOR_EACH x[i] = __longlong_as_double(slot.address);
    } else if (whole && slot.type == (sizeof(T) == 4 ? FLOAT32 : FLOAT64)) {
      const Aligned<T> all = *(const Aligned<T>*)address;
      FOR_EACH x[i] = all.values[i];
    } else if (whole && sizeof(T) == 4) {
      const uint4 all = *(const uint4*)address;
      if (slot.type == FLOAT16) {
        FOR_EACH x[i] = widened(all, i, FLOAT16);
      } else {
        FOR_EACH x[i] = widened(all, i, BFLOAT16);
      }
    } else {
      x = load_spaced<T>(address, slot.column_step * spacing, slot.type, count, padding);
    }
    return x;
  }

  template <typename T>
  __device__ __forceinline__ void store(const Slot& slot, bool aligned, Run<T> x) const {
    const u64 address = slot.at(row, first);
    if (aligned && count >= RUN && slot.type == (sizeof(T) == 4 ? FLOAT32 : FLOAT64)) {
      Aligned<T> all;
      FOR_EACH all.values[i] = x[i];
      *(Aligned<T>*)address = all;
    } else if (aligned && count >= RUN && sizeof(T) == 4) {
      unsigned pairs[RUN / 2] = {};
      if (slot.type == FLOAT16) {
        FOR_EACH pairs[i / 2] |= (unsigned)narrowed(x[i], FLOAT16) << i % 2 * 16;
      } else {
        FOR_EACH pairs[i / 2] |= (unsigned)narrowed(x[i], BFLOAT16) << i % 2 * 16;
      }
      *(uint4*)address = {pairs[0], pairs[1], pairs[2], pairs[3]};
    } else {
      store_spaced(address, slot.column_step * spacing, slot.type, count, x);
    }
  }
};

template <typename T>
__device__ __forceinline__ T load_one(const Slot& slot, i64 row, i64 column) { return load_spaced<T>(slot.at(row, column), 0, slot.type, 1, 0)[0]; }

template <typename T>
__device__ __forceinline__ void store_one(const Slot& slot, i64 row, i64 column, T x) { store_spaced<T>(slot.at(row, column), 0, slot.type, 1, {{x}}); }

__device__ __forceinline__ i64 load_index(const Slot& slot, i64 row, i64 column) {
  return slot.type == INT32 ? *(const int*)slot.at(row, column) : *(const i64*)slot.at(row, column);
}

__device__ __forceinline__ void prefetch(u64 address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// NaN wins.
template <typename T>
__device__ __forceinline__ T larger(T a, T b) { return a > b || a != a ? a : b; }

template <typename T>
__device__ __forceinline__ T of_lane(T value, int lanes) { return __shfl_xor_sync(~0u, value, lanes); }

// A team past the last row has no columns, but still takes part in `join`.
struct Team {
  const Job& job;
  i64 row, part, start, end;
  int lane;

  __device__ __forceinline__ Team(const Job& job) : job(job), lane(threadIdx.x & ((1 << job.team_bits) - 1)) {
    const u64 number = ((u64)blockIdx.x * blockDim.x + threadIdx.x) >> job.team_bits;
    row = job.parts == 1 ? number : job.rows == 1 ? number >= job.parts : number / job.parts, part = number - row * job.parts, start = part * job.part_length;
    end = !exists() ? start : part + 1 == job.parts ? job.columns : start + job.part_length;
  }

  __device__ __forceinline__ bool exists() const { return row < job.rows; }

  // This thread's share of the team's run that starts at a column.
  __device__ __forceinline__ Place place(i64 from) const {
    const int bits = job.aligned ? 0 : job.team_bits, offset = job.aligned ? lane * RUN : lane;
    const int left = min(end - from, (i64)RUN << job.team_bits) - offset;
    return {row, from + offset, 1 << bits, (left + (1 << bits) - 1) >> bits};
  }

  // Calls `use` with each of this thread's places and the input's elements there, as often on each thread of the team.
  // It leaves out so many runs at the start.
  template <typename T, typename Use>
  __device__ __forceinline__ void for_each_run(T padding, Use use, int skipped = 0) const {
    for (i64 from = start + (skipped * RUN << job.team_bits); from < end; from += RUN << job.team_bits) {
      const Place here = place(from);
      use(here, here.load<T>(job.slots[1], job.aligned, padding));
    }
  }

  // Gives every thread of the team the same combination of their values.
  template <typename T, typename Combine>
  __device__ __forceinline__ T join(T value, Combine combine) const {
    for (int lanes = 1; lanes < min(32, 1 << job.team_bits); lanes *= 2) {
      const T other = of_lane(value, lanes);
      value = lane & lanes ? combine(other, value) : combine(value, other);
    }
    if (job.team_bits <= 5) return value;
    __shared__ T of_warps[THREADS / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    const T* own = of_warps + (threadIdx.x - lane) / 32;
    value = own[0];
    for (int warp = 1; warp < 1 << (job.team_bits - 5); warp++) value = combine(value, own[warp]);
    return value;
  }
};

// So many blocks of each instance share a multiprocessor.
#define KERNELS(name, blocks, wide_blocks)                                                                     \
  extern "C" __global__ void __launch_bounds__(THREADS, blocks) name##_f32(const Job job) { name<float>(job); } \
  extern "C" __global__ void __launch_bounds__(THREADS, wide_blocks) name##_f64(const Job job) { name<double>(job); }

// The largest elements of each part of each row. Runs are padded with NaN, which loses to every element of the part.

#include "job.cuh"

// Bits that have the order of the values, with NaN below all and the two zeros equal.
__device__ __forceinline__ unsigned key_of(float x) {
  const int bits = __float_as_int(x + 0);
  return x != x ? 0 : bits ^ (bits >> 31 | 1 << 31);
}

__device__ __forceinline__ u64 key_of(double x) {
  const i64 bits = __double_as_longlong(x + 0);
  return x != x ? 0 : bits ^ (bits >> 63 | 1ll << 63);
}

template <typename T>
__device__ __forceinline__ decltype(key_of(T())) largest_key(Run<T> x) {
  FOR_EACH x[0] = fmax(x[0], x[i]);
  return key_of(x[0]);
}

template <typename T>
struct alignas(2 * sizeof(T)) Entry {
  decltype(key_of(T())) key;
  unsigned column;

  __device__ __forceinline__ static Entry worst() { return {0, ~0u}; }
  __device__ __forceinline__ bool beats(const Entry& other) const { return key > other.key || (key == other.key && column < other.column); }
};

template <typename T>
__device__ __forceinline__ Entry<T> of_lane(Entry<T> entry, int lanes) { return {of_lane(entry.key, lanes), of_lane(entry.column, lanes)}; }

template <typename T>
__device__ __forceinline__ void deliver(const Job& job, const Team& team, int rank, unsigned column) {
  const i64 place = team.part * job.code + rank, index = job.slots[3].type == VALUE ? column : load_index(job.slots[3], team.row, column);
  if (job.slots[0].type != VALUE) store_one(job.slots[0], team.row, place, load_one<T>(job.slots[1], team.row, column));
  if (job.slots[2].type == INT32) *(int*)job.slots[2].at(team.row, place) = index;
  else *(i64*)job.slots[2].at(team.row, place) = index;
}

template <typename T>
__device__ __forceinline__ void argmax(const Job& job) {
  const Team team(job);
  // It keeps the first run with the largest element, and looks for that element once.
  Entry<T> best = Entry<T>::worst();
  Run<T> kept = {};
  team.for_each_run(T(NOT_A_NUMBER), [&](Place place, Run<T> x) {
    const Entry<T> entry = {largest_key(x), (unsigned)place.first};
    if (entry.beats(best)) best = entry, kept = x;
  });
  int ahead = 0;
  FOR_EACH ahead = key_of(kept[RUN - 1 - i]) == best.key ? RUN - 1 - i : ahead;
  best.column += ahead * team.place(0).spacing;
  best = team.join(best, [&](Entry<T> a, Entry<T> b) { return a.beats(b) ? a : b; });
  if (team.exists() && team.lane == 0) deliver<T>(job, team, 0, best.column);
}

// A warp sorts its entries, best first, by a bitonic network. There must be room up to a power of two.
template <typename T>
__device__ __noinline__ void sort(Entry<T>* entries, int count) {
  const int lane = threadIdx.x % 32, size = 1 << (32 - __clz(count - 1));
  for (int at = count + lane; at < size; at += 32) entries[at] = Entry<T>::worst();
  for (int width = 2; width <= size; width *= 2) {
    for (int gap = width / 2; gap > 0; gap /= 2) {
      __syncwarp();
      for (int pair = lane; pair < size / 2; pair += 32) {
        const int low = 2 * pair - (pair & (gap - 1));
        const Entry<T> a = entries[low], b = entries[low + gap];
        if (b.beats(a) == !(low & width)) entries[low] = b, entries[low + gap] = a;
      }
    }
  }
  __syncwarp();
}

// A team is a warp. It collects the elements that beat the last of the best `code` known, and sorts them whenever they
// fill its room for `detail`. That last one soon turns away nearly all.
template <typename T>
__device__ __forceinline__ void top(const Job& job) {
  extern __shared__ uint4 memory[];
  const Team team(job);
  if (!team.exists()) return;
  Entry<T>*const entries = (Entry<T>*)memory + threadIdx.x / 32 * job.detail, bar = Entry<T>::worst();
  int count = 0;
  team.for_each_run(T(NOT_A_NUMBER), [&](Place place, Run<T> x) {
    if (!__any_sync(~0u, largest_key(x) >= bar.key)) return;
    FOR_EACH {
      const Entry<T> entry = {key_of(x[i]), (unsigned)place.column(i)};
      const unsigned entering = __ballot_sync(~0u, entry.beats(bar));
      if (!entering) continue;
      if (count + __popc(entering) > job.detail) {
        sort(entries, count);
        count = job.code, bar = entries[count - 1];
      }
      if (entering >> team.lane & 1) entries[count + __popc(entering & ((1u << team.lane) - 1))] = entry;
      count += __popc(entering);
    }
  });
  sort(entries, count);
  for (int rank = team.lane; rank < job.code; rank += 32) deliver<T>(job, team, rank, entries[rank].column);
}

KERNELS(argmax, 5, 4)
KERNELS(top, 4, 3)

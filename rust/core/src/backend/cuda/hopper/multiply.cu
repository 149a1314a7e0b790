// The product of two split matrices on Hopper's tensor cores, as hi hi + (lo hi + hi lo) / LO_SCALE, by the method
// of Ootomo and Yokota. The struct and the constants mirror mod.rs.
//
// Tensor cores truncate as they add. So the large products leave them after each slab, to be added with rounding,
// while they go on with the small ones, whose errors are 2^11 times smaller.

#include "layout.cuh"

// One warpgroup fetches slabs, and each of the other two makes half of a tile.
constexpr int GROUP = 128, MAKERS = 2 * GROUP, THREADS = GROUP + MAKERS, STAGES = 7, EACH = TILE * TILE / MAKERS;
// After so many slabs the small products are added to the sums too, and a careful job puts the sums aside.
constexpr int STRETCH = 32;
// Tiles that are made at the same time lie in a band of so many columns of tiles, and share slabs in the cache.
constexpr int BAND = 12;

enum Region { WHOLE, LOWER, UPPER };

struct Job {
  const char* slabs[2];
  const float* scales[2];
  // Column-major.
  float* c;
  i64 column_stride;
  const float* bias;
  i64 bias_row_stride, bias_column_stride;
  const volatile unsigned* verdict;
  // If the depth is cut into slices, their sums go here, and `finish` adds them up.
  float4* parts;
  int rows, columns, steps, slices, tiles, region, relu;
  // Whether to be slower and more accurate: the large products leave after each half of a slab, which halves their
  // bias, and the last two stages hold the totals of the stretches, which keeps every chain of additions short.
  int careful;
  float alpha, beta;
};

// A tile's row and column among the tiles.
__device__ __forceinline__ int2 locate(const Job& job, int tile) {
  const int down = (job.rows + TILE - 1) / TILE, across = (job.columns + TILE - 1) / TILE;
  if (job.region != WHOLE) {
    int line = 0;
    for (; tile >= down - line; line++) tile -= down - line;
    return job.region == LOWER ? int2{line + tile, line} : int2{line, line + tile};
  }
  const int first = tile / (BAND * down) * BAND, width = min(BAND, across - first), within = tile - first * down;
  return {within / width, first + within % width};
}

// A maker's sums come in fours: two neighbouring columns of a row, and of the row 8 below. Each four is 8 columns on.
__device__ __forceinline__ constexpr int down_of(int i) { return i / 2 % 2 * 8; }
__device__ __forceinline__ constexpr int across_of(int i) { return i / 4 * 8 + i % 2; }

#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)

// Writes a maker's sums from the given four on.
template <int COUNT>
__device__ __forceinline__ void store(const Job& job, int tile, int maker, int four, float (&sums)[COUNT]) {
  const int2 place = locate(job, tile);
  const int top = place.x * TILE + maker / 32 * 16 + maker % 32 / 4, left = place.y * TILE + four * 8 + maker % 4 * 2;
  float row_scales[2];
  int from[2], end[2];
  FOR_EACH(half, 2) {
    const int row = top + 8 * half;
    row_scales[half] = __ldg(job.scales[0] + row);
    from[half] = job.region == UPPER ? row - left : 0;
    end[half] = row >= job.rows ? 0 : (job.region == LOWER ? row + 1 : job.columns) - left;
  }
  const auto wanted = [&](int i) { return across_of(i) >= from[i / 2 % 2] && across_of(i) < end[i / 2 % 2]; };
  float* const first = job.c + top + left * job.column_stride;
  FOR_EACH(i, COUNT) sums[i] *= row_scales[i / 2 % 2] * __ldg(job.scales[1] + left + across_of(i));
  if (job.beta == 0) {
    FOR_EACH(i, COUNT) sums[i] *= job.alpha;
  } else {
    FOR_EACH(i, COUNT) sums[i] = fmaf(job.alpha, sums[i], job.beta * (wanted(i) ? first[down_of(i) + across_of(i) * job.column_stride] : 0));
  }
  if (job.bias) {
    const float* bias = job.bias + top * job.bias_row_stride + left * job.bias_column_stride;
    FOR_EACH(i, COUNT) sums[i] += wanted(i) ? __ldg(bias + down_of(i) * job.bias_row_stride + across_of(i) * job.bias_column_stride) : 0;
  }
  if (job.relu) {
    FOR_EACH(i, COUNT) sums[i] = sums[i] < 0 ? 0 : sums[i];
  }
  FOR_EACH(i, COUNT) {
    if (wanted(i)) first[down_of(i) + across_of(i) * job.column_stride] = sums[i];
  }
}

__device__ __forceinline__ float4& part_of(const Job& job, int tile, int slice, int four, int maker) {
  return job.parts[((i64)(slice * job.tiles + tile) * (EACH / 4) + four) * MAKERS + maker];
}

// The stages in shared memory, each a slab of a and one of b, and then the barriers that say one is full, or empty.
struct Ring {
  unsigned base, length, stage = 0, lap = 0;

  __device__ __forceinline__ unsigned slabs() const { return base + stage * 2 * SLAB_BYTES; }
  __device__ __forceinline__ unsigned full() const { return base + STAGES * 2 * SLAB_BYTES + stage * 16; }
  __device__ __forceinline__ unsigned empty() const { return full() + 8; }
  __device__ __forceinline__ void advance() {
    if (++stage == length) stage = 0, lap ^= 1;
  }
};

__device__ __forceinline__ void await(unsigned barrier, unsigned parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

// One lane of each warp arrives.
__device__ __forceinline__ void release(unsigned empty) {
  asm volatile("{ .reg .pred first; setp.eq.u32 first, %1, 0; @first mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(empty), "r"(threadIdx.x % 32) : "memory");
}

#define EIGHT(how, d, i) how(d[i]), how(d[i + 1]), how(d[i + 2]), how(d[i + 3]), how(d[i + 4]), how(d[i + 5]), how(d[i + 6]), how(d[i + 7])
#define ALL(how, d) \
  EIGHT(how, d, 0), EIGHT(how, d, 8), EIGHT(how, d, 16), EIGHT(how, d, 24), EIGHT(how, d, 32), EIGHT(how, d, 40), EIGHT(how, d, 48), EIGHT(how, d, 56)
#define WGMMA                                                                                                 \
  "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"                                                       \
  " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21,"     \
  " %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42," \
  " %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, %64, %65,"

// Swizzled lines of 128 bytes, in groups of eight. Adding 1 moves on by a chunk.
__device__ __forceinline__ u64 describe(unsigned address) { return 1ull << 62 | 64ull << 32 | 1 << 16 | (address & 0x3ffff) >> 4; }

// Starts d = a b, for 64 rows of a, 128 columns of b, and a depth of two chunks.
__device__ __forceinline__ void start(float (&d)[EACH], u64 a, u64 b) {
  asm volatile("wgmma.fence.sync.aligned; " WGMMA " 0, 1, 1, 0, 0;" : ALL("=f", d) : "l"(a), "l"(b) : "memory");
}

// As `start`, but adds to d if it `keeps` it.
__device__ __forceinline__ void add(float (&d)[EACH], u64 a, u64 b, bool keeps) {
  asm volatile("{ .reg .pred keeps; setp.ne.u32 keeps, %66, 0; " WGMMA " keeps, 1, 1, 0, 0; }" : ALL("+f", d) : "l"(a), "l"(b), "r"((unsigned)keeps));
}

__device__ __forceinline__ void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits until at most PENDING batches are under way, of which none writes `d`.
template <int PENDING>
__device__ __forceinline__ void collect(float (&d)[EACH]) {
  asm volatile("wgmma.wait_group.sync.aligned %64;" : ALL("+f", d) : "n"(PENDING) : "memory");
}

// Adds the product of so many slabs to the sums. The large products leave after so many chunks.
template <int CHUNKS>
__device__ __forceinline__ void add_slabs(float (&sums)[EACH], Ring& ring, int group, int count) {
  float large[EACH], small[EACH] = {};
  unsigned last = 0;
#pragma unroll 1
  for (int step = 0; step < count; step++, last = ring.empty(), ring.advance()) {
    await(ring.full(), ring.lap);
    const u64 a = describe(ring.slabs() + group * (SLAB_BYTES / 2)), b = describe(ring.slabs() + SLAB_BYTES);
#pragma unroll
    for (int first = 0; first < 4; first += CHUNKS) {
      start(large, a + first, b + first);
      if (CHUNKS == 4) add(large, a + 2, b + 2, true);
      commit();
#pragma unroll
      for (int chunk = first; chunk < first + CHUNKS; chunk += 2) {
        add(small, a + chunk + 4, b + chunk, step + chunk > 0);
        add(small, a + chunk, b + chunk + 4, true);
      }
      commit();
      collect<1>(large);
      if (first == 0 && step > 0) release(last);
      FOR_EACH(i, EACH) sums[i] += large[i];
    }
  }
  collect<0>(small);
  release(last);
  FOR_EACH(i, EACH) sums[i] = fmaf(small[i], 1 / LO_SCALE, sums[i]);
}

// Calls `work` with each tile and slice that is this block's, and the range of the slice's slabs.
template <typename Work>
__device__ __forceinline__ void for_each_share(const Job& job, Work work) {
  for (int share = blockIdx.x; share < job.tiles * job.slices; share += gridDim.x) {
    const int slice = share / job.tiles;
    work(share % job.tiles, slice, slice * job.steps / job.slices, (slice + 1) * job.steps / job.slices);
  }
}

__device__ __forceinline__ void fetch(const Job& job, Ring ring) {
  for_each_share(job, [&](int tile, int, int from, int end) {
    const int2 place = locate(job, tile);
    for (i64 step = from; step < end; step++, ring.advance()) {
      await(ring.empty(), ring.lap ^ 1);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(ring.full()), "n"(2 * SLAB_BYTES) : "memory");
      FOR_EACH(side, 2) {
        const char* slab = job.slabs[side] + ((i64)(side ? place.y : place.x) * job.steps + step) * SLAB_BYTES;
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(ring.slabs() + side * SLAB_BYTES),
                     "l"(slab), "n"(SLAB_BYTES), "r"(ring.full()) : "memory");
      }
    }
  });
}

__device__ __forceinline__ void make(const Job& job, Ring ring, float* totals, int maker) {
  // The shuffle tells the compiler that a warp has one value.
  const int group = __shfl_sync(~0u, maker / GROUP, 0);
  for_each_share(job, [&](int tile, int slice, int from, int end) {
    float sums[EACH] = {};
    if (job.careful) {
      for (int next = from; next < end; next += STRETCH) {
        FOR_EACH(i, EACH) sums[i] = 0;
        add_slabs<2>(sums, ring, group, min(STRETCH, end - next));
        FOR_EACH(i, EACH) totals[i * MAKERS + maker] = sums[i] += next > from ? totals[i * MAKERS + maker] : 0;
      }
    } else {
      for (; from < end; from += STRETCH) add_slabs<4>(sums, ring, group, min(STRETCH, end - from));
    }
    if (job.slices == 1) return store(job, tile, maker, 0, sums);
    FOR_EACH(i, EACH / 4) part_of(job, tile, slice, i, maker) = {sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]};
  });
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) multiply(const __grid_constant__ Job job) {
  extern __shared__ char memory[];
  // The swizzle repeats every 1024 bytes.
  char* const stages = memory + -(unsigned)__cvta_generic_to_shared(memory) % 1024;
  const Ring ring = {(unsigned)__cvta_generic_to_shared(stages), STAGES - 2u * job.careful};
  if (threadIdx.x < STAGES) {
    const Ring own = {ring.base, STAGES, threadIdx.x};
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%1], %2; fence.proxy.async.shared::cta;" ::"r"(own.full()),
                 "r"(own.empty()), "n"(MAKERS / 32) : "memory");
  }
  follow_the_last_kernel();
  if (__syncthreads_or(*job.verdict != SPLIT)) return;
  if (threadIdx.x < GROUP) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == 0) fetch(job, ring);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    make(job, ring, (float*)(stages + (STAGES - 2) * 2 * SLAB_BYTES), threadIdx.x - GROUP);
  }
}

// A block adds up the slices of one four of each maker of one tile.
extern "C" __global__ void __launch_bounds__(MAKERS) finish(const __grid_constant__ Job job) {
  follow_the_last_kernel();
  if (*job.verdict != SPLIT) return;
  double totals[4] = {};
#pragma unroll 4
  for (int slice = 0; slice < job.slices; slice++) {
    const float4 part = __ldcg(&part_of(job, blockIdx.x, slice, blockIdx.y, threadIdx.x));
    totals[0] += part.x, totals[1] += part.y, totals[2] += part.z, totals[3] += part.w;
  }
  float sums[4] = {(float)totals[0], (float)totals[1], (float)totals[2], (float)totals[3]};
  store(job, blockIdx.x, threadIdx.x, blockIdx.y, sums);
}

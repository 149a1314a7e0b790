// A short copy between addresses that are multiples of 16. Either may be pinned memory of the host.

constexpr int THREADS = 256;

struct Job {
  char* to;
  const char* from;
  unsigned long long bytes;
};

extern "C" __global__ void __launch_bounds__(THREADS) copy(const Job job) {
  const unsigned index = blockIdx.x * THREADS + threadIdx.x, whole = job.bytes / 16, rest = 16 * whole + index;
  if (index < whole) ((uint4*)job.to)[index] = ((const uint4*)job.from)[index];
  if (rest < job.bytes) job.to[rest] = job.from[rest];
}

// Turns an index from cuBLAS, which counts from 1, into ours.

extern "C" __global__ void decrement(long long* index) {
  if (threadIdx.x == 0) --*index;
}

// A stand-in for libcublas that has one routine.
#include <stdio.h>

int cublasLtGetVersion(void);

int cublasCreate_v2(long *handle) {
  fprintf(stderr, "cuBLAS %d\n", cublasLtGetVersion());
  return *handle = 1, 0;
}
int cublasSetStream_v2(long handle, long stream) { return 0; }
int cublasSetWorkspace_v2(long handle, void *workspace, size_t bytes) { return 0; }

int cublasSscal_v2_64(long handle, long n, float *alpha, float *x, long stride) {
  for (long i = 0; i < n; i++) x[i * stride] *= *alpha;
  return *alpha == 0 ? 4242 : 0;
}

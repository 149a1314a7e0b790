// A stand-in for another BLAS that has one routine.
void dscal_(int *n, double *alpha, double *x, int *stride) {
  for (int i = 0; i < *n; i++) x[i * *stride] *= *alpha;
}

// The CBLAS testers of level 1 import these four, and bind them at load. Ferrule has no complex routines.

#include <math.h>

#define NORMS(real, asum, nrm2)                                                      \
  real asum(int n, const real (*x)[2], int incx) {                                   \
    double sum = 0;                                                                  \
    for (long i = 0; i < n && incx > 0; i++) {                                       \
      sum += fabs(x[i * incx][0]) + fabs(x[i * incx][1]);                            \
    }                                                                                \
    return (real)sum;                                                                \
  }                                                                                  \
  real nrm2(int n, const real (*x)[2], int incx) {                                   \
    double norm = 0;                                                                 \
    for (long i = 0; i < n && incx > 0; i++) {                                       \
      norm = hypot(norm, hypot(x[i * incx][0], x[i * incx][1]));                     \
    }                                                                                \
    return (real)norm;                                                               \
  }

NORMS(float, cblas_scasum, cblas_scnrm2)
NORMS(double, cblas_dzasum, cblas_dznrm2)

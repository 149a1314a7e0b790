// A stand-in for libcublasLt, which the stand-in for libcublas needs.
int cublasLtGetVersion(void) { return MAJOR; }

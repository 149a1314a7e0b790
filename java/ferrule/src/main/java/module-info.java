/** GPU memory, arrays, constants and BLAS. Start at {@link dev.ferrule.CudaMemoryManager}. */
module dev.ferrule {
  requires static java.management;
  requires static jdk.jfr;
  requires static org.jspecify;

  exports dev.ferrule;
}

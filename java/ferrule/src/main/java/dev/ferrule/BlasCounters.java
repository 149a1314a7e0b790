package dev.ferrule;

/**
 * The work done through the standard BLAS symbols, which {@link Netlib} calls, since the process
 * began. Calls of {@link CudaBlas} are not counted.
 *
 * @param cpuCalls the calls that the CPU finished
 * @param cpuFlops their nominal floating-point operations, such as 2mnk for {@code gemm}
 * @param gpuCalls the calls that a GPU finished
 * @param gpuFlops their nominal floating-point operations
 */
public record BlasCounters(long cpuCalls, long cpuFlops, long gpuCalls, long gpuFlops) {
  /**
   * Returns the counters now. While other threads work, they need not be of one instant.
   *
   * @throws CudaUnavailableException if the library cannot be loaded on this machine
   */
  public static BlasCounters read() {
    CudaRuntime.getInstance();
    long[] n = Native.standardBlasCounters();
    return new BlasCounters(n[0], n[1], n[2], n[3]);
  }

  /** Returns the calls on all devices. */
  public long calls() {
    return cpuCalls + gpuCalls;
  }

  /** Returns the floating-point operations on all devices. */
  public long flops() {
    return cpuFlops + gpuFlops;
  }
}

package dev.ferrule;

import java.util.List;
import java.util.Objects;

/**
 * NVRTC by itself, which needs no GPU: for checking kernels in a build, or compiling them ahead of
 * time for {@link CudaKernels#load}.
 *
 * <pre>{@code
 * byte[] cubin = CudaCompiler.compile(90, source);
 * Files.write(Path.of("kernels.cubin"), cubin);
 * }</pre>
 *
 * <p>All that Ferrule compiles is cached, in memory and in the folder that {@code
 * ferrule.cache.dir} names, unless it includes files other than the CUDA toolkit's.
 */
public final class CudaCompiler {
  private CudaCompiler() {}

  /**
   * Where the process's compiled code came from.
   *
   * @param compilations runs of NVRTC, failed ones too
   * @param diskHits results read from the cache folder
   * @param memoryHits results found in memory
   */
  public record Stats(long compilations, long diskHits, long memoryHits) {}

  /**
   * Returns a cubin, or PTX if NVRTC does not know the architecture or an option such as {@code
   * -arch=compute_80} asks for it.
   *
   * @param capability ten times the compute capability: 90 for an H100
   * @throws IllegalArgumentException with NVRTC's log, if the source or an option is wrong
   * @throws CudaUnavailableException if NVRTC is missing
   */
  public static byte[] compile(int capability, String source, String... options) {
    CudaRuntime.getInstance();
    return Native.compile(capability, Objects.requireNonNull(source), checked(options));
  }

  /** Throws if any is null. */
  static String[] checked(String[] texts) {
    return List.of(texts).toArray(new String[0]);
  }

  /** Returns the counts so far. */
  public static Stats stats() {
    CudaRuntime.getInstance();
    long[] n = Native.compilerStats();
    return new Stats(n[0], n[1], n[2]);
  }
}

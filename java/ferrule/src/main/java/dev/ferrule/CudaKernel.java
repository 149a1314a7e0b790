package dev.ferrule;

import java.util.Objects;

/**
 * A {@code __global__} function. It needs no closing, and throws once its module is closed.
 *
 * <pre>{@code
 * // __global__ void saxpy(float* y, const float* x, float a, int n)
 * saxpy.launch(LaunchShape.covering(n), y, CudaKernel.readOnly(x), 2f, n);
 * }</pre>
 */
public final class CudaKernel {
  final CudaResource function;
  private final KernelModule module;

  /** An array that a kernel promises not to write. */
  public static final class ReadOnly {
    final NativeArray array;

    private ReadOnly(NativeArray array) {
      this.array = Objects.requireNonNull(array, "array");
    }
  }

  CudaKernel(KernelModule module, long handle) {
    this.module = module;
    function = new CudaResource(handle) {};
  }

  /**
   * Marks an argument that the kernel only reads, so that streams which share it do not wait for
   * each other. A constant needs no such mark.
   */
  public static ReadOnly readOnly(NativeArray array) {
    return new ReadOnly(array);
  }

  /**
   * Queues a launch on the module's stream. One with no blocks does nothing. <b>Unchecked:</b> the
   * kernel must keep inside its arrays, and must not write one that is read-only.
   *
   * @param arguments an array or a pinned buffer for a pointer; a {@link CudaTexture} for a {@code
   *     cudaTextureObject_t}; a boxed number or {@code Boolean} for the C type of its size; a
   *     {@code byte[]} for a struct
   * @throws IllegalArgumentException if the shape is past a limit, or if the arguments' count or
   *     sizes are wrong and the driver is for CUDA 12.4 or newer, and so can tell
   */
  public void launch(LaunchShape shape, Object... arguments) {
    launch(module.stream.id, shape, arguments);
  }

  /** As {@link #launch(LaunchShape, Object...)}, on another stream. */
  public void launch(CudaStream stream, LaunchShape shape, Object... arguments) {
    launch(stream.openId(), shape, arguments);
  }

  private void launch(long stream, LaunchShape s, Object[] arguments) {
    long[] words = KernelArguments.pack(arguments, false);
    Backstop.keeping(
        arguments,
        () ->
            Native.launch(
                stream,
                function,
                s.gridX(),
                s.gridY(),
                s.gridZ(),
                s.blockX(),
                s.blockY(),
                s.blockZ(),
                s.sharedBytes(),
                words));
  }
}

package dev.ferrule;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;

/**
 * Code that is loaded on a GPU, with {@code __constant__} variables of its own.
 *
 * <pre>{@code
 * try (KernelModule module = kernels.compile(source)) {
 *   module.setConstant("weights", weights);
 *   module.kernel("smooth").launch(LaunchShape.covering(n), output, input, n);
 * }
 * }</pre>
 */
public final class KernelModule extends CudaResource {
  final CudaStream stream;

  /** Guarded by itself. */
  private final Map<String, CudaKernel> kernels = new HashMap<>();

  KernelModule(CudaStream stream, long handle) {
    super(handle);
    this.stream = stream;
  }

  /**
   * Returns a {@code __global__} function. One that is not {@code extern "C"} is found too, if it
   * is in no namespace, no other has its name, and the driver is for CUDA 12.4 or newer.
   *
   * @throws IllegalArgumentException if there is none of that name
   */
  public CudaKernel kernel(String name) {
    synchronized (kernels) {
      return kernels.computeIfAbsent(
          name, key -> new CudaKernel(this, Native.kernel(this, Objects.requireNonNull(name))));
    }
  }

  /**
   * Queues a copy of an array's bytes to the start of a {@code __constant__} or {@code __device__}
   * variable. Launches before it, on any stream, see the old value, and launches after it the new.
   *
   * @throws IllegalArgumentException if there is no such variable, or it is smaller than the array
   */
  public void setConstant(String name, NativeArray values) {
    Native.setConstant(stream.id, this, Objects.requireNonNull(name), values.all());
  }

  /** As {@link #setConstant(String, NativeArray)}, on another stream. */
  public void setConstant(String name, NativeArray values, CudaStream stream) {
    Native.setConstant(stream.openId(), this, Objects.requireNonNull(name), values.all());
  }

  /** Closes this module and its kernels. */
  @Override
  public void close() {
    synchronized (kernels) {
      super.close();
      kernels.values().forEach(kernel -> kernel.function.close());
      kernels.clear();
    }
  }
}

package dev.ferrule;

import java.util.concurrent.atomic.AtomicLongArray;
import org.jspecify.annotations.Nullable;

/**
 * A GPU or the CPU. There is one object for each, from {@link CudaRuntime}.
 *
 * <pre>{@code
 * Device device = CudaRuntime.getInstance().defaultDevice();
 * device.warmUp();
 * System.out.println(device.name() + " has " + device.freeMemory() + " bytes free");
 * }</pre>
 */
public final class Device {
  /** Among the GPUs, or -1 for the CPU. */
  final int index;

  /** How much of each pool's growth the flight recorder has been told of. */
  final AtomicLongArray recordedGrowth = new AtomicLongArray(2);

  volatile @Nullable OutOfMemoryHandler outOfMemoryHandler;

  private final DeviceProperties properties;
  private volatile @Nullable CudaStream defaultStream;

  Device(int index) {
    this.index = index;
    properties = DeviceProperties.read(index);
  }

  /** Returns the product's name, such as {@code NVIDIA H100 80GB HBM3}. */
  public String name() {
    return properties.name();
  }

  /** Returns whether this is a GPU. */
  public boolean isGpu() {
    return index >= 0;
  }

  /** Returns what the device is. It starts nothing on the GPU. */
  public DeviceProperties properties() {
    return properties;
  }

  /** Returns the bytes that the driver, or the system, has yet to give to any process. */
  public long freeMemory() {
    return Native.freeMemory(index);
  }

  /** Returns the stream of every facade that was made without one. It cannot be closed. */
  public CudaStream defaultStream() {
    CudaStream stream = defaultStream;
    return stream != null ? stream : openDefaultStream();
  }

  private synchronized CudaStream openDefaultStream() {
    CudaStream stream = defaultStream;
    if (stream == null) {
      stream = new CudaStream(this, Native.defaultStream(index), 0);
      defaultStream = stream;
    }
    return stream;
  }

  /** Returns a stream whose work can overlap that of the others. The caller closes it. */
  public CudaStream newStream() {
    long[] opened = Native.newStream(index);
    var stream = new CudaStream(this, opened[0], opened[1]);
    Backstop.watch(stream, opened[1]);
    return stream;
  }

  /** Waits for all the work that is queued on this device's streams. */
  public void synchronize() {
    Native.synchronizeDevice(index);
  }

  /**
   * Pays now what a first request would: starting the context, loading cuBLAS and the kernels, and
   * reserving the first memory.
   *
   * @throws CudaUnavailableException if cuBLAS is missing
   */
  public void warmUp() {
    Native.warmUp(index);
  }

  /**
   * Returns whether the device still works. It does not wait for queued work, so a fault shows only
   * once the GPU has reached it.
   */
  public boolean isHealthy() {
    return Native.isHealthy(index);
  }

  /**
   * Makes this GPU's primary context current on the calling thread, for another CUDA library.
   * Ferrule itself never needs this.
   *
   * @throws UnsupportedOperationException on the CPU
   */
  public void makeCurrent() {
    Native.makeCurrent(index);
  }

  /** Returns {@code cpu} or {@code gpu:N}, as the {@code ferrule.device} setting spells it. */
  @Override
  public String toString() {
    return isGpu() ? "gpu:" + index : "cpu";
  }
}

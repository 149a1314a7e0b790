package dev.ferrule;

import org.jspecify.annotations.Nullable;

/**
 * Makes arrays from a device's pool. It costs nothing to make, and all the managers of a device
 * share its pool, limit and statistics.
 *
 * <pre>{@code
 * var memory = new CudaMemoryManager();
 * try (CudaArray x = memory.upload(new float[] {1, 2, 3})) {
 *   System.out.println(x);
 * }
 * }</pre>
 */
public final class CudaMemoryManager extends Allocator {
  /** Makes a manager for the default stream of the default device. */
  public CudaMemoryManager() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Makes a manager for the default stream of a device. */
  public CudaMemoryManager(Device device) {
    this(device.defaultStream());
  }

  /** Makes a manager for a stream. */
  public CudaMemoryManager(CudaStream stream) {
    super(stream);
  }

  /** Returns an allocator on this stream that closes all that is made through it. */
  public MemoryScope newScope() {
    return new MemoryScope(stream);
  }

  /** Returns the figures of the device's pool. */
  public MemoryStats stats() {
    return MemoryStats.read(device(), false);
  }

  /** Returns the figures of the pool of pinned host memory for this device. */
  public MemoryStats pinnedStats() {
    return MemoryStats.read(device(), true);
  }

  /** Returns the device's arrays and pinned buffers that nobody has closed. */
  public LeakReport leakReport() {
    return Backstop.report(device());
  }

  /**
   * Limits the device's arrays to this many bytes, and what the pool reserves for arrays and
   * constants to this rounded up to the {@linkplain DeviceProperties#allocationGranularity
   * granularity}. Open arrays are never taken away. {@code Long.MAX_VALUE} lifts the limit.
   *
   * @throws IllegalArgumentException if {@code bytes} is negative
   */
  public void setDeviceLimit(long bytes) {
    Native.setDeviceLimit(device().index, bytes);
  }

  /** Sets the device's handler, or with null removes it. */
  public void setOutOfMemoryHandler(@Nullable OutOfMemoryHandler handler) {
    device().outOfMemoryHandler = handler;
  }

  /** Waits for pending frees, and gives all of the device's idle memory back to the system. */
  public void trim() {
    Native.trim(device().index);
  }

  /**
   * Returns how much of the pool an array of this many bytes takes.
   *
   * @throws IllegalArgumentException if {@code bytes} is negative or too large to address
   */
  public long paddedSize(long bytes) {
    if (bytes < 0 || bytes > 1L << 62) {
      throw new IllegalArgumentException("paddedSize: no array has " + bytes + " bytes");
    }
    long alignment = device().properties().alignment();
    return (Math.max(bytes, 1) + alignment - 1) / alignment * alignment;
  }

  /**
   * Takes back pooled memory that {@link CudaArray#releaseRawAddress} gave out. <b>Unchecked:</b>
   * other libraries' work on it must be done.
   *
   * @throws IllegalArgumentException if the address was not released on this device, or is already
   *     freed
   */
  public void freeRawAddress(long address) {
    Native.freeAddress(device().index, address);
  }
}

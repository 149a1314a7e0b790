package dev.ferrule;

import java.util.Objects;

/**
 * A device's cache of read-only arrays: equal type and bits give the same device memory. It costs
 * nothing to make.
 *
 * <pre>{@code
 * var constants = new CudaConstantHandler();
 * CudaArray weights = constants.getConstantBuffer(new float[] {.25f, .5f, .25f}, DataType.FLOAT32);
 * double smoothed = blas.dot(weights.vector(), signal.slice(i, 3).vector());
 * }</pre>
 *
 * <p>A constant stays valid for as long as it is open and reachable, even if the cache evicts it.
 * Closing one lets go of it sooner and affects nobody else; leaving one open is no leak.
 */
public final class CudaConstantHandler {
  private final CudaStream stream;

  /** Makes a handler for the default stream of the default device. */
  public CudaConstantHandler() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Makes a handler for the default stream of a device. */
  public CudaConstantHandler(Device device) {
    this(device.defaultStream());
  }

  /** Makes a handler that uploads on a stream. */
  public CudaConstantHandler(CudaStream stream) {
    this.stream = Objects.requireNonNull(stream, "stream");
  }

  /** Returns the device that the constants are on. */
  public Device device() {
    return stream.device();
  }

  /**
   * Returns a read-only array of these values as {@code type}. The values may be changed once this
   * returns. A floating-point type rounds them to nearest.
   *
   * @throws IllegalArgumentException with the index, if an integer or boolean type cannot hold one
   */
  public CudaArray getConstantBuffer(int[] values, DataType type) {
    return get(values, DataType.INT32, values.length, type);
  }

  /** As {@link #getConstantBuffer(int[], DataType)}. */
  public CudaArray getConstantBuffer(long[] values, DataType type) {
    return get(values, DataType.INT64, values.length, type);
  }

  /** As {@link #getConstantBuffer(int[], DataType)}. */
  public CudaArray getConstantBuffer(float[] values, DataType type) {
    return get(values, DataType.FLOAT32, values.length, type);
  }

  /** As {@link #getConstantBuffer(int[], DataType)}. */
  public CudaArray getConstantBuffer(double[] values, DataType type) {
    return get(values, DataType.FLOAT64, values.length, type);
  }

  /** As {@link #getConstantBuffer(int[], DataType)}, with true as 1. */
  public CudaArray getConstantBuffer(boolean[] values, DataType type) {
    return get(values, DataType.BOOL, values.length, type);
  }

  private CudaArray get(Object values, DataType element, int length, DataType type) {
    long handle =
        Native.getConstantBuffer(stream.openId(), values, element.code(), length, type.code());
    var constant = new CudaArray(stream, handle, type, length);
    Backstop.watch(constant, handle);
    return constant;
  }

  /** Returns the size of the cached constants. */
  public long getCachedBytes() {
    return stats().cachedBytes();
  }

  /** Returns the cache's figures. */
  public ConstantStats stats() {
    return ConstantStats.read(device());
  }

  /**
   * Limits the cache, on the device and on the host alike, and evicts down to the limit. Each
   * constant is charged its size and 384 bytes of bookkeeping. The default is 1/64 of the device's
   * memory, and at most 256 MiB.
   *
   * @throws IllegalArgumentException if {@code bytes} is negative
   */
  public void setCacheLimit(long bytes) {
    Native.setCacheLimit(device().index, bytes);
  }

  /** Empties the cache. The memory of each constant goes back to the pool once nobody holds it. */
  public void purgeConstants() {
    Native.purgeConstants(device().index);
  }
}

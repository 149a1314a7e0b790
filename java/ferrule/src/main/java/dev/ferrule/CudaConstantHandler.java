package dev.ferrule;

import java.util.Objects;
import java.util.function.LongSupplier;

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
    long handle;
    try {
      handle = lookUp(values, element, length, type);
    } catch (CudaOutOfMemoryException e) {
      handle =
          Allocation.retry(
              e,
              device(),
              (long) length * type.bytes(),
              () -> lookUp(values, element, length, type));
    }
    return constant(handle, type, length);
  }

  private long lookUp(Object values, DataType element, int length, DataType type) {
    long id = stream.openId();
    if (!(values instanceof long[] && length <= 8) && !(values instanceof int[] && length <= 16)) {
      return Native.getConstantBuffer(id, values, element.code(), length, type.code());
    }
    // Most constants are shapes and indices. As arguments they cost a quarter less than through
    // JNI's copy.
    return Native.getConstantBuffer(
        id,
        element.code(),
        length,
        type.code(),
        word(values, 0),
        word(values, 1),
        word(values, 2),
        word(values, 3),
        word(values, 4),
        word(values, 5),
        word(values, 6),
        word(values, 7));
  }

  /** Eight bytes of a {@code long[]} or an {@code int[]}, with zeros past its end. */
  private static long word(Object values, int index) {
    if (values instanceof long[] longs) {
      return index < longs.length ? longs[index] : 0;
    }
    int[] ints = (int[]) values;
    long low = 2 * index < ints.length ? Integer.toUnsignedLong(ints[2 * index]) : 0;
    return 2 * index + 1 < ints.length ? low | (long) ints[2 * index + 1] << 32 : low;
  }

  private CudaArray constant(long handle, DataType type, long length) {
    var constant = new CudaArray(stream, handle, type, length);
    Backstop.watch(constant, handle);
    return constant;
  }

  /**
   * Returns the constant on this handler's device that has the type and the present contents of an
   * array or a constant on any device. It waits for that array.
   */
  public CudaArray relocateConstantSpace(NativeArray array) {
    long handle =
        withRoomFor(array, () -> Native.relocateConstantSpace(stream.openId(), array.all()));
    return constant(handle, array.type(), array.length());
  }

  /**
   * Puts an array's present contents in this device's constant space, and returns their raw address
   * there, for a kernel or another library. Equal contents share one address, and any stream may
   * read it at once. <b>Unchecked:</b> it must not be written, and is valid until the next {@link
   * #purgeConstants}.
   *
   * @throws CudaOutOfMemoryException if the space is full. It takes 16 MiB between two purges, with
   *     384 bytes of bookkeeping for each array.
   */
  public long moveToConstantSpace(NativeArray array) {
    return withRoomFor(array, () -> Native.moveToConstantSpace(stream.openId(), array.all()));
  }

  private long withRoomFor(NativeArray array, LongSupplier attempt) {
    try {
      return attempt.getAsLong();
    } catch (CudaOutOfMemoryException e) {
      return Allocation.retry(e, stream.device(), array.bytes(), attempt);
    }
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

  /**
   * Empties the cache and the constant space. The memory of each constant goes back to the pool
   * once nobody holds it. If any address was given out, this first waits for the device's streams.
   */
  public void purgeConstants() {
    Native.purgeConstants(device().index);
  }
}

package dev.ferrule;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * Java's end of one transfer. The native library reads the fields by name, and calls {@link #copy}
 * for each piece, from several threads at once if the transfer is large.
 */
abstract sealed class HostData permits HostArray, HostBuffer, HostRows {
  private static final long LARGE_BYTES = 1 << 20;

  /** The code of the values' type, or -1 for raw bits. */
  final long element;

  final long bytes;

  /** The primitive array that holds all the values, if one does. Small pieces are read from it. */
  final @Nullable Object array;

  final long arrayOffset;

  /** The direct buffer that holds the values, if one does. It may be a pinned buffer's window. */
  @Nullable Buffer direct;

  /** The size of one value. */
  final int size;

  private @Nullable RuntimeException failure;

  HostData(@Nullable DataType type, long length, @Nullable Object array, int arrayOffset) {
    this.array = array;
    this.arrayOffset = arrayOffset;
    element = type == null ? -1 : type.code();
    size = type == null ? 1 : type.bytes();
    bytes = length * size;
  }

  static HostData of(boolean[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.BOOL, offset, length);
  }

  static HostData of(byte[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.INT8, offset, length);
  }

  static HostData of(short[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.INT16, offset, length);
  }

  static HostData of(int[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.INT32, offset, length);
  }

  static HostData of(long[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.INT64, offset, length);
  }

  static HostData of(float[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.FLOAT32, offset, length);
  }

  static HostData of(double[] array, int offset, long length) {
    return new HostArray(array, array.length, DataType.FLOAT64, offset, length);
  }

  /**
   * Copies {@code count} values from {@code index} to all of {@code packed}, or back if writing.
   */
  abstract void copyRun(boolean write, long index, int count, ByteBuffer packed);

  /** The length of an array of {@code type} that these data fill. */
  final long lengthAs(DataType type) {
    if (element < 0 && bytes % type.bytes() != 0) {
      throw new IllegalArgumentException(
          "upload: " + bytes + " bytes are not a whole number of " + type);
    }
    return bytes / (element < 0 ? type.bytes() : size);
  }

  final void transfer(boolean upload, long stream, VectorView view) {
    if (bytes >= LARGE_BYTES && Monitoring.recorderIsOn()) {
      long size = view.rows * view.type().bytes();
      FlightEvents.transfer(view.device(), upload, size, () -> callNative(upload, stream, view));
    } else {
      callNative(upload, stream, view);
    }
  }

  private void callNative(boolean upload, long stream, View view) {
    try {
      if (upload) {
        Native.upload(stream, view, this);
      } else {
        Native.download(stream, view, this);
      }
    } catch (CudaException e) {
      throw failure == null || e instanceof CudaFatalException ? e : failure;
    }
  }

  /**
   * Waits for a stream unless that is -1, and copies {@code count} runs of {@code run} bytes,
   * {@code pitch} apart. An exception is kept for the thread that asked for the transfer.
   */
  final boolean copy(
      long after, boolean write, long offset, long run, long pitch, long count, long packed) {
    int shift = Integer.numberOfTrailingZeros(size);
    try {
      for (long i = 0; i < count; i++) {
        ByteBuffer part = NativeBytes.at(packed + i * run, (int) run);
        if (i == 0 && after >= 0) {
          Native.synchronize(after);
        }
        copyRun(write, (offset + i * pitch) >> shift, (int) run >> shift, part);
      }
      return true;
    } catch (RuntimeException e) {
      failure = e;
      return false;
    }
  }
}

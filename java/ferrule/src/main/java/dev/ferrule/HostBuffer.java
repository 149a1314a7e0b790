package dev.ferrule;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.ShortBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The remaining elements of a NIO buffer. They are reached only through the buffer's own methods,
 * never by address, so a closed arena or a truncated file is Java's error and not a crash.
 */
final class HostBuffer extends HostData {
  private final Buffer buffer;

  private HostBuffer(Buffer buffer) {
    super(typeOf(buffer), buffer.capacity(), null, 0);
    this.buffer = buffer;
    direct = buffer.isDirect() ? buffer : null;
  }

  static HostData remaining(Buffer buffer) {
    return new HostBuffer(buffer.slice());
  }

  static HostData writable(Buffer buffer) {
    if (buffer.isReadOnly()) {
      throw new ReadOnlyBufferException();
    }
    return remaining(buffer);
  }

  @Override
  void copyRun(boolean write, long index, int count, ByteBuffer packed) {
    move(write, buffer, (int) index, count, packed);
  }

  private static @Nullable DataType typeOf(Buffer buffer) {
    if (buffer instanceof ByteBuffer) {
      return null;
    } else if (buffer instanceof FloatBuffer) {
      return DataType.FLOAT32;
    } else if (buffer instanceof DoubleBuffer) {
      return DataType.FLOAT64;
    } else if (buffer instanceof IntBuffer) {
      return DataType.INT32;
    } else if (buffer instanceof LongBuffer) {
      return DataType.INT64;
    } else if (buffer instanceof ShortBuffer) {
      return DataType.INT16;
    }
    throw new IllegalArgumentException("no element type matches a CharBuffer");
  }

  /** A buffer over a primitive array of numbers. */
  static Buffer wrap(Object array) {
    if (array instanceof float[] values) {
      return FloatBuffer.wrap(values);
    } else if (array instanceof double[] values) {
      return DoubleBuffer.wrap(values);
    } else if (array instanceof int[] values) {
      return IntBuffer.wrap(values);
    } else if (array instanceof long[] values) {
      return LongBuffer.wrap(values);
    } else if (array instanceof short[] values) {
      return ShortBuffer.wrap(values);
    }
    return ByteBuffer.wrap((byte[]) array);
  }

  /** Little-endian bytes as the same kind of buffer as {@code host}. */
  static Buffer viewLike(Buffer host, ByteBuffer packed) {
    DataType type = typeOf(host);
    return switch (type == null ? DataType.UINT8 : type) {
      case FLOAT32 -> packed.asFloatBuffer();
      case FLOAT64 -> packed.asDoubleBuffer();
      case INT32 -> packed.asIntBuffer();
      case INT64 -> packed.asLongBuffer();
      case INT16 -> packed.asShortBuffer();
      default -> packed;
    };
  }

  /**
   * Copies {@code count} of the host's values to the start of {@code packed}, or back if writing.
   */
  static void move(boolean write, Buffer host, int index, int count, ByteBuffer packed) {
    move(write, host, index, count, viewLike(host, packed), 0);
  }

  static void move(boolean write, Buffer host, int index, int count, Buffer packed, int at) {
    if (write) {
      put(host, index, packed, at, count);
    } else {
      put(packed, at, host, index, count);
    }
  }

  private static void put(Buffer to, int toIndex, Buffer from, int fromIndex, int count) {
    if (to instanceof FloatBuffer values) {
      values.put(toIndex, (FloatBuffer) from, fromIndex, count);
    } else if (to instanceof DoubleBuffer values) {
      values.put(toIndex, (DoubleBuffer) from, fromIndex, count);
    } else if (to instanceof IntBuffer values) {
      values.put(toIndex, (IntBuffer) from, fromIndex, count);
    } else if (to instanceof LongBuffer values) {
      values.put(toIndex, (LongBuffer) from, fromIndex, count);
    } else if (to instanceof ShortBuffer values) {
      values.put(toIndex, (ShortBuffer) from, fromIndex, count);
    } else {
      ((ByteBuffer) to).put(toIndex, (ByteBuffer) from, fromIndex, count);
    }
  }
}

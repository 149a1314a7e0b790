package dev.ferrule;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** Packs a kernel's arguments into words for the native library: each is a tag and its fields. */
final class KernelArguments {
  private static final long SCALAR = 0;
  private static final long STRUCT = 1;
  private static final long TEXTURE = 2;
  private static final long ARRAY = 3;

  /** The most that any GPU takes for all of a kernel's parameters. */
  private static final int MAX_STRUCT_BYTES = 32_764;

  private long[] words;
  private int size;

  private KernelArguments(int count) {
    words = new long[8 * count];
  }

  /** The arguments must stay reachable for as long as the words are used. */
  static long[] pack(Object[] arguments, boolean takesViews) {
    var packed = new KernelArguments(arguments.length);
    for (int index = 0; index < arguments.length; index++) {
      Object argument = arguments[index];
      if (argument == null) {
        throw new NullPointerException("argument " + index + " is null");
      } else if (takesViews && argument instanceof View view) {
        packed.addArray(view.open(), false);
      } else if (!packed.add(argument)) {
        String advice = argument instanceof View ? "; pass its array or a slice" : "";
        throw new IllegalArgumentException(
            "argument "
                + index
                + " is a "
                + argument.getClass().getSimpleName()
                + ", which a kernel cannot take"
                + advice);
      }
    }
    return Arrays.copyOf(packed.words, packed.size);
  }

  private boolean add(Object argument) {
    if (argument instanceof NativeArray array) {
      addArray(array.all(), true);
    } else if (argument instanceof CudaKernel.ReadOnly input) {
      addArray(input.array.all(), false);
    } else if (argument instanceof Integer value) {
      append(SCALAR, DataType.INT32.code(), value);
    } else if (argument instanceof Float value) {
      append(SCALAR, DataType.FLOAT32.code(), Float.floatToRawIntBits(value));
    } else if (argument instanceof Long value) {
      append(SCALAR, DataType.INT64.code(), value);
    } else if (argument instanceof Double value) {
      append(SCALAR, DataType.FLOAT64.code(), Double.doubleToRawLongBits(value));
    } else if (argument instanceof Short value) {
      append(SCALAR, DataType.INT16.code(), value);
    } else if (argument instanceof Byte value) {
      append(SCALAR, DataType.INT8.code(), value);
    } else if (argument instanceof Boolean value) {
      append(SCALAR, DataType.BOOL.code(), value ? 1 : 0);
    } else if (argument instanceof CudaTexture texture) {
      append(TEXTURE, texture.handle);
    } else if (argument instanceof byte[] struct) {
      addStruct(struct);
    } else {
      return false;
    }
    return true;
  }

  private void addArray(View view, boolean writes) {
    append(
        ARRAY,
        writes ? 1 : 0,
        view.handle,
        view.offset,
        view.rows,
        view.rowStride,
        view.columns,
        view.columnStride);
  }

  private void addStruct(byte[] struct) {
    if (struct.length == 0 || struct.length > MAX_STRUCT_BYTES) {
      throw new IllegalArgumentException(
          "a struct has 1 to " + MAX_STRUCT_BYTES + " bytes, not " + struct.length);
    }
    long[] bits = new long[(struct.length + 7) / 8];
    ByteBuffer.wrap(Arrays.copyOf(struct, 8 * bits.length))
        .order(ByteOrder.LITTLE_ENDIAN)
        .asLongBuffer()
        .get(bits);
    append(STRUCT, struct.length);
    words = Arrays.copyOf(words, words.length + bits.length);
    append(bits);
  }

  private void append(long... fields) {
    System.arraycopy(fields, 0, words, size, fields.length);
    size += fields.length;
  }
}

package dev.ferrule;

/** The type of an array's elements. */
public enum DataType {
  /** One byte, 0 for false. Java's {@code boolean}. */
  BOOL(1),
  /** Java's {@code byte}. */
  INT8(1),
  /** 0 to 255, held in a Java {@code byte} as {@link Byte#toUnsignedInt} reads it. */
  UINT8(1),
  /** Java's {@code short}. */
  INT16(2),
  /** Java's {@code int}. */
  INT32(4),
  /** Java's {@code long}. */
  INT64(8),
  /** IEEE half precision, converted to and from {@code float} or {@code double}. */
  FLOAT16(2),
  /** The upper half of a {@code float}, converted to and from {@code float} or {@code double}. */
  BFLOAT16(2),
  /** Java's {@code float}. */
  FLOAT32(4),
  /** Java's {@code double}. */
  FLOAT64(8);

  private final int bytes;

  DataType(int bytes) {
    this.bytes = bytes;
  }

  /** Returns the size of one element. */
  public int bytes() {
    return bytes;
  }

  /** The native library knows the types by their order here. */
  @SuppressWarnings("EnumOrdinal")
  int code() {
    return ordinal();
  }
}

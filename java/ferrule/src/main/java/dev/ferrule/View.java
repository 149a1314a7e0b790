package dev.ferrule;

/**
 * Some of an array's elements, with a shape. A view needs no closing: it keeps its array from being
 * collected, and throws once the array is closed. Its methods use the array's stream unless they
 * are given another.
 */
public abstract sealed class View permits MatrixView, VectorView {
  final NativeArray array;

  // The native library reads these by name. A vector is one column.
  final long handle;
  final long offset;
  final long rows;
  final long rowStride;
  final long columns;
  final long columnStride;

  View(NativeArray array, long offset, long rows, long rowStride, long columns, long columnStride) {
    array.checkOpen();
    this.array = array;
    handle = array.handle;
    this.offset = offset;
    this.rows = rows;
    this.rowStride = rowStride;
    this.columns = columns;
    this.columnStride = columnStride;
  }

  /** Returns the type of the elements. */
  public final DataType type() {
    return array.type();
  }

  /** Returns the device that the elements are on. */
  public final Device device() {
    return array.device();
  }

  /**
   * Copies from a view of the same shape and type, in any layout and on any device. Copying from a
   * {@link MatrixView#transpose} transposes. The two must not overlap.
   */
  public final void copyFrom(View source) {
    Native.copy(array.stream.idForCopyFrom(source.array.stream, false), open(), source.open());
  }

  /** As {@link #copyFrom(View)}, on a stream of either view's device. */
  public final void copyFrom(View source, CudaStream stream) {
    Native.copy(stream.openId(), open(), source.open());
  }

  /**
   * As {@link #copyFrom(View)}, from any type. A floating-point target rounds to nearest. An
   * integer target keeps the low bits of an integer, and truncates a floating-point value towards
   * zero, saturating, with NaN as 0. A boolean is true unless the value is zero.
   */
  public final void castFrom(View source) {
    Native.cast(array.stream.idForCopyFrom(source.array.stream, false), open(), source.open());
  }

  /** As {@link #castFrom(View)}, on a stream of either view's device. */
  public final void castFrom(View source, CudaStream stream) {
    Native.cast(stream.openId(), open(), source.open());
  }

  /**
   * Sets every element. A floating-point type rounds the value to nearest.
   *
   * @throws IllegalArgumentException if an integer or boolean type cannot hold the value
   */
  public final void fill(double value) {
    Native.fill(array.stream.id, open(), value);
  }

  /** As {@link #fill(double)}, but exact for every {@code long}. */
  public final void fill(long value) {
    Native.fill(array.stream.id, open(), value);
  }

  /** As {@link #fill(double)}, on another stream. */
  public final void fill(double value, CudaStream stream) {
    Native.fill(stream.openId(), open(), value);
  }

  /** As {@link #fill(long)}, on another stream. */
  public final void fill(long value, CudaStream stream) {
    Native.fill(stream.openId(), open(), value);
  }

  /** This view, for the native library, which cannot tell whether a slice was closed. */
  final View open() {
    array.checkOpen();
    return this;
  }
}

package dev.ferrule;

import java.util.Objects;

/**
 * Evenly spaced elements of an array: all of it, or a row, a column or the diagonal of a matrix.
 *
 * <pre>{@code
 * MatrixView matrix = array.matrix(3, 4);
 * double product = blas.dot(matrix.column(0), matrix.row(2).slice(1, 3));
 * }</pre>
 */
public final class VectorView extends View {
  VectorView(NativeArray array, long offset, long length, long stride) {
    super(array, offset, length, stride, 1, 1);
  }

  /** Returns the number of elements. */
  public long length() {
    return rows;
  }

  /**
   * Returns {@code length} elements from {@code offset}.
   *
   * @throws IndexOutOfBoundsException if the range is not inside this vector
   */
  public VectorView slice(long offset, long length) {
    Objects.checkFromIndexSize(offset, length, rows);
    return new VectorView(array, this.offset + offset * rowStride, length, rowStride);
  }

  /** Returns the same elements as a matrix of one column. */
  public MatrixView asColumn() {
    return new MatrixView(array, offset, rows, rowStride, 1, 1);
  }

  /** Returns the same elements as a matrix of one row. */
  public MatrixView transpose() {
    return asColumn().transpose();
  }

  @Override
  public String toString() {
    return "VectorView(" + type() + " x " + rows + " on " + device() + ")";
  }
}

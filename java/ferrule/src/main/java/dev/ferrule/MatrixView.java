package dev.ferrule;

import java.util.Objects;

/**
 * A matrix of an array's elements. Transposing it or taking a part copies nothing.
 *
 * <pre>{@code
 * MatrixView data = array.matrix(1000, 64);
 * MatrixView batch = data.block(200, 0, 100, 64);
 * blas.gemm(1, batch.transpose(), batch, 0, gram.matrix(64, 64));
 * }</pre>
 */
public final class MatrixView extends View {
  MatrixView(
      NativeArray array, long offset, long rows, long rowStride, long columns, long columnStride) {
    super(array, offset, rows, rowStride, columns, columnStride);
  }

  /** Returns the number of rows. */
  public long rows() {
    return rows;
  }

  /** Returns the number of columns. */
  public long columns() {
    return columns;
  }

  /** Returns the same elements with rows and columns swapped. */
  public MatrixView transpose() {
    return new MatrixView(array, offset, columns, columnStride, rows, rowStride);
  }

  /**
   * Returns {@code rows} by {@code columns} elements, from the one at {@code row, column}.
   *
   * @throws IndexOutOfBoundsException if the block is not inside this matrix
   */
  public MatrixView block(long row, long column, long rows, long columns) {
    if ((row | column | rows | columns) < 0
        || rows > this.rows - row
        || columns > this.columns - column) {
      throw new IndexOutOfBoundsException(
          "block: "
              + rows
              + "x"
              + columns
              + " at ("
              + row
              + ", "
              + column
              + ") is outside "
              + this);
    }
    return new MatrixView(array, at(row, column), rows, rowStride, columns, columnStride);
  }

  /**
   * Returns one row.
   *
   * @throws IndexOutOfBoundsException if there is no such row
   */
  public VectorView row(long row) {
    return new VectorView(array, at(Objects.checkIndex(row, rows), 0), columns, columnStride);
  }

  /**
   * Returns one column.
   *
   * @throws IndexOutOfBoundsException if there is no such column
   */
  public VectorView column(long column) {
    return new VectorView(array, at(0, Objects.checkIndex(column, columns)), rows, rowStride);
  }

  /** Returns the main diagonal. */
  public VectorView diagonal() {
    return new VectorView(array, offset, Math.min(rows, columns), rowStride + columnStride);
  }

  private long at(long row, long column) {
    return offset + row * rowStride + column * columnStride;
  }

  @Override
  public String toString() {
    return "MatrixView(" + type() + " " + rows + "x" + columns + " on " + device() + ")";
  }
}

package dev.ferrule;

import java.nio.Buffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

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
      @Nullable NativeArray array,
      @Nullable HostData heap,
      long offset,
      long rows,
      long rowStride,
      long columns,
      long columnStride) {
    super(array, heap, offset, rows, rowStride, columns, columnStride);
  }

  /**
   * Returns a view of all of a heap array.
   *
   * @throws IllegalArgumentException unless {@code rows * columns} is its length
   */
  public static MatrixView ofHeap(float[] values, long rows, long columns, Layout layout) {
    return VectorView.ofHeap(values).asMatrix(rows, columns, layout);
  }

  /** As {@link #ofHeap(float[], long, long, Layout)}. */
  public static MatrixView ofHeap(double[] values, long rows, long columns, Layout layout) {
    return VectorView.ofHeap(values).asMatrix(rows, columns, layout);
  }

  /**
   * Returns a view of a direct {@code FloatBuffer} or {@code DoubleBuffer} from its position, which
   * works as a view of a heap array does. Its rows, or its columns if it is column-major, start
   * {@code pitch} elements apart.
   *
   * @throws IllegalArgumentException if the buffer is of another kind or is read-only, a size is
   *     negative, or the pitch is less than the length of one such row or column
   * @throws IndexOutOfBoundsException if the matrix passes the buffer's limit
   */
  public static MatrixView ofBuffer(
      Buffer values, long rows, long columns, long pitch, Layout layout) {
    if (!(values instanceof FloatBuffer || values instanceof DoubleBuffer)
        || !values.isDirect()
        || values.isReadOnly()) {
      throw new IllegalArgumentException(
          "ofBuffer: " + values + " is not a direct, writable FloatBuffer or DoubleBuffer");
    }
    boolean rowMajor = Objects.requireNonNull(layout, "layout") == Layout.ROW_MAJOR;
    long lines = rowMajor ? rows : columns;
    long width = rowMajor ? columns : rows;
    if ((rows | columns) < 0 || pitch < width) {
      throw new IllegalArgumentException(
          "ofBuffer: " + rows + "x" + columns + " " + layout + " cannot have a pitch of " + pitch);
    }
    long spare = values.remaining() - width;
    if (lines > 0 && width > 0 && (spare < 0 || lines - 1 > spare / pitch)) {
      throw new IndexOutOfBoundsException(
          "ofBuffer: "
              + rows
              + "x"
              + columns
              + " with a pitch of "
              + pitch
              + " is outside "
              + values);
    }
    long step = lines > 1 && width > 0 ? pitch : width;
    var byRows = new MatrixView(null, HostBuffer.remaining(values), 0, lines, step, width, 1);
    return rowMajor ? byRows : byRows.transpose();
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
    return matrixAt(offset, columns, columnStride, rows, rowStride);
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
    return matrixAt(at(row, column), rows, rowStride, columns, columnStride);
  }

  /**
   * Returns one row.
   *
   * @throws IndexOutOfBoundsException if there is no such row
   */
  public VectorView row(long row) {
    return vectorAt(at(Objects.checkIndex(row, rows), 0), columns, columnStride);
  }

  /**
   * Returns one column.
   *
   * @throws IndexOutOfBoundsException if there is no such column
   */
  public VectorView column(long column) {
    return vectorAt(at(0, Objects.checkIndex(column, columns)), rows, rowStride);
  }

  /** Returns the main diagonal. */
  public VectorView diagonal() {
    return vectorAt(offset, Math.min(rows, columns), rowStride + columnStride);
  }

  /**
   * Returns the {@code rows} by {@code columns} band matrix that this one stores as BLAS does, with
   * {@code below} and {@code above} diagonals beside the main one. If this is column-major, its
   * element {@code (above + i - j, j)} is the band's {@code (i, j)}; if it is row-major, its
   * element {@code (i, below + j - i)} is.
   *
   * @param layout the layout that this matrix has
   * @throws IllegalArgumentException if this has another layout, or the wrong size
   */
  public BandView asBand(long rows, long columns, long below, long above, Layout layout) {
    boolean rowMajor = Objects.requireNonNull(layout, "layout") == Layout.ROW_MAJOR;
    MatrixView lines = rowMajor ? transpose() : this;
    var band = new BandView(lines, rows, columns, below, above, rowMajor);
    if ((rows | columns | below | above) < 0
        || lines.columns != (rowMajor ? rows : columns)
        || lines.rows - below <= above
        || (lines.rowStride != 1 && lines.rows != 1)) {
      throw new IllegalArgumentException(
          "asBand: " + this + " is not the " + layout + " storage of " + band);
    }
    return band;
  }

  private long at(long row, long column) {
    return offset + row * rowStride + column * columnStride;
  }

  @Override
  public String toString() {
    return "MatrixView(" + type() + " " + rows + "x" + columns + " on " + device() + ")";
  }
}

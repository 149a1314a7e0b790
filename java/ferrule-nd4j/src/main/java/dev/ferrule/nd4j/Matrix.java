package dev.ferrule.nd4j;

import dev.ferrule.Layout;
import dev.ferrule.MatrixView;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;

/** An ND4J matrix, or its transpose, as BLAS sees it. */
record Matrix(
    INDArray array, long rows, long columns, long pitch, Layout layout, boolean transposed) {
  /** Returns null for a vector, and for an array that Ferrule cannot reach where it is. */
  static @Nullable Matrix of(INDArray array) {
    boolean real = array.dataType() == DataType.FLOAT || array.dataType() == DataType.DOUBLE;
    if (!real || array.rank() != 2 || array.isCompressed() || array.wasClosed()) {
      return null;
    }
    long rows = array.size(0);
    long columns = array.size(1);
    long[] strides = array.stride();
    if (rows < 2 || columns < 2) {
      return null;
    }
    Matrix matrix;
    if (strides[1] == 1 && strides[0] >= columns) {
      matrix = new Matrix(array, rows, columns, strides[0], Layout.ROW_MAJOR, false);
    } else if (strides[0] == 1 && strides[1] >= rows) {
      matrix = new Matrix(array, rows, columns, strides[1], Layout.COLUMN_MAJOR, false);
    } else {
      return null;
    }
    return matrix.bytes() <= Integer.MAX_VALUE ? matrix : null;
  }

  Matrix transposedIf(boolean flip) {
    Layout other = layout == Layout.ROW_MAJOR ? Layout.COLUMN_MAJOR : Layout.ROW_MAJOR;
    return flip ? new Matrix(array, columns, rows, pitch, other, !transposed) : this;
  }

  long length() {
    return rows * columns;
  }

  /** The view does not keep the array from being collected. */
  MatrixView view() {
    ByteBuffer bytes = OffHeap.window(array, 0, (int) bytes());
    Buffer values =
        array.dataType() == DataType.FLOAT ? bytes.asFloatBuffer() : bytes.asDoubleBuffer();
    return MatrixView.ofBuffer(values, rows, columns, pitch, layout);
  }

  /** From the start of the first element to the end of the last. */
  private long bytes() {
    long elements =
        layout == Layout.ROW_MAJOR ? (rows - 1) * pitch + columns : (columns - 1) * pitch + rows;
    return elements * array.dataType().width();
  }
}

package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.Random;

/** A random matrix at an odd offset, with a padded stride, in the middle of guard cells. */
final class PaddedMatrix {
  /** An expected element. */
  interface Values {
    double at(int row, int column);
  }

  final MatrixView view;
  final int rows;
  final int columns;

  private final MatrixView whole;
  private final Layout layout;
  private final double[] initial;
  private final int top;
  private final int left;
  private final int rowStride;
  private final int columnStride;

  PaddedMatrix(
      MemoryScope scope, DataType type, int rows, int columns, boolean rowMajor, Random random) {
    this(scope, type, rows, columns, rowMajor, random, (row, column) -> random.nextDouble(-1, 1));
  }

  /** With no scope it is on the heap. */
  PaddedMatrix(
      MemoryScope scope,
      DataType type,
      int rows,
      int columns,
      boolean rowMajor,
      Random random,
      Values values) {
    this(scope, type, rows, columns, rowMajor, false, random, values);
  }

  /** If it is {@code aligned}, each of its rows or columns starts at a multiple of 16 bytes. */
  PaddedMatrix(
      MemoryScope scope,
      DataType type,
      int rows,
      int columns,
      boolean rowMajor,
      boolean aligned,
      Random random,
      Values values) {
    top = aligned && !rowMajor ? 8 : 1;
    left = aligned && rowMajor ? 8 : 2;
    this.rows = rows;
    this.columns = columns;
    int height = top == 8 ? rows / 8 * 8 + 16 : rows + 3;
    int width = left == 8 ? columns / 8 * 8 + 16 : columns + 5;
    rowStride = rowMajor ? width : 1;
    columnStride = rowMajor ? 1 : height;
    layout = rowMajor ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR;
    double[] all = random.doubles((long) height * width, -1, 1).toArray();
    for (int row = 0; row < rows; row++) {
      for (int column = 0; column < columns; column++) {
        all[index(row, column)] = values.at(row, column);
      }
    }
    if (scope != null) {
      whole = scope.uninitialized(type, all.length).matrix(height, width, layout);
    } else if (type == DataType.FLOAT32) {
      whole = MatrixView.ofHeap(new float[all.length], height, width, layout);
    } else {
      whole = MatrixView.ofHeap(new double[all.length], height, width, layout);
    }
    whole.castFrom(MatrixView.ofHeap(all, height, width, layout));
    initial = contents();
    view = whole.block(top, left, rows, columns);
  }

  /** The element as it was made. */
  double at(int row, int column) {
    return initial[index(row, column)];
  }

  /** Asserts the matrix to within a tolerance, and that every guard cell is as it was. */
  void assertHolds(Values values, double tolerance) {
    assertHolds(values, tolerance, 0);
  }

  /** The tolerance grows by a share of each value. */
  void assertHolds(Values values, double tolerance, double share) {
    double[] actual = contents();
    for (int row = 0; row < rows; row++) {
      for (int column = 0; column < columns; column++) {
        int index = index(row, column);
        double expected = values.at(row, column);
        double allowed = tolerance + (Double.isFinite(expected) ? share * Math.abs(expected) : 0);
        if (!(Math.abs(expected - actual[index]) <= allowed)) {
          assertEquals(expected, actual[index], allowed, row + ", " + column + " of " + view);
        }
        actual[index] = initial[index];
      }
    }
    assertEquals(-1, Arrays.mismatch(initial, actual), "a changed guard cell");
  }

  private int index(int row, int column) {
    return (row + top) * rowStride + (column + left) * columnStride;
  }

  private double[] contents() {
    double[] wide = new double[(int) (whole.rows() * whole.columns())];
    MatrixView.ofHeap(wide, whole.rows(), whole.columns(), layout).castFrom(whole);
    return wide;
  }
}

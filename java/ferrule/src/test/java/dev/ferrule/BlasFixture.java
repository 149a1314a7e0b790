package dev.ferrule;

import dev.ferrule.PaddedMatrix.Values;
import java.util.function.IntToDoubleFunction;

/** Random operands in every form that BLAS takes, and an oracle of twice FLOAT64's precision. */
abstract class BlasFixture extends DeviceFixture {
  DataType type;
  double alpha;
  double beta;
  boolean lower;
  boolean unit;

  /** A row or a column of a padded matrix, forwards or backwards. */
  final class Vector {
    final VectorView view;
    private final PaddedMatrix matrix;
    private final boolean reversed = random.nextInt(3) == 0;

    Vector(int length) {
      this(length, (row, column) -> random.nextDouble(-1, 1));
    }

    Vector(int length, Values values) {
      matrix = matrix(length, 1, values);
      view = reversed ? matrix.view.column(0).reversed() : matrix.view.column(0);
    }

    double at(int index) {
      return matrix.at(place(index), 0);
    }

    void assertHolds(IntToDoubleFunction values, int terms) {
      matrix.assertHolds((row, column) -> values.applyAsDouble(place(row)), tolerance(terms));
    }

    private int place(int index) {
      return reversed ? matrix.rows - 1 - index : index;
    }
  }

  /** Runs a check in both precisions with random options; more often if it is small. */
  final void repeat(int size, Runnable check) {
    for (int round = 0; round < (size < 100 ? 24 : 4); round++) {
      type = round % 2 == 0 ? DataType.FLOAT32 : DataType.FLOAT64;
      alpha = new double[] {0, 1, -0.75, 1.5, 0.5}[random.nextInt(5)];
      beta = new double[] {0, 1, -1.25}[random.nextInt(3)];
      lower = random.nextBoolean();
      unit = random.nextBoolean();
      check.run();
    }
  }

  final Triangle triangle() {
    return lower ? Triangle.LOWER : Triangle.UPPER;
  }

  final Diagonal diagonal() {
    return unit ? Diagonal.UNIT : Diagonal.NON_UNIT;
  }

  final boolean inTriangle(int row, int column) {
    return lower ? row >= column : row <= column;
  }

  final PaddedMatrix matrix(int rows, int columns, Values values) {
    return matrix(rows, columns, random.nextBoolean(), values);
  }

  final PaddedMatrix matrix(int rows, int columns, boolean rowMajor, Values values) {
    return new PaddedMatrix(
        random.nextInt(5) == 0 ? null : scope, type, rows, columns, rowMajor, random, values);
  }

  /** Random values, or NaN if the factor is 0 and so they must not be read. */
  final Values scaledBy(double factor) {
    return (row, column) -> factor == 0 ? Double.NaN : random.nextDouble(-1, 1);
  }

  /** A well-conditioned triangle, with NaN wherever it must not be read. */
  final Values solvable(int order) {
    return (row, column) -> {
      if (!inTriangle(row, column) || (unit && row == column)) {
        return Double.NaN;
      }
      return row == column ? random.nextDouble(1, 2) : random.nextDouble(-1, 1) / order;
    };
  }

  final Values symmetric(Values stored) {
    return (i, j) -> inTriangle(i, j) ? stored.at(i, j) : stored.at(j, i);
  }

  final Values triangular(Values stored) {
    return (i, j) -> unit && i == j ? 1 : inTriangle(i, j) ? stored.at(i, j) : 0;
  }

  /** {@code alpha * product + beta * old}, in which a factor of 0 hides NaN. */
  final double combine(double product, double old) {
    return (alpha == 0 ? 0 : alpha * product) + (beta == 0 ? 0 : beta * old);
  }

  final double tolerance(int terms) {
    return (type == DataType.FLOAT32 ? 0x1p-23 : 0x1p-52) * 2 * (terms + 4);
  }

  /** The sum of products, with the rounding error of each step carried along. */
  static double dot(int length, IntToDoubleFunction x, IntToDoubleFunction y) {
    double sum = 0;
    double error = 0;
    for (int k = 0; k < length; k++) {
      double a = x.applyAsDouble(k);
      double b = y.applyAsDouble(k);
      double product = a * b;
      double next = sum + product;
      double part = next - sum;
      error += Math.fma(a, b, -product) + (sum - (next - part)) + (product - part);
      sum = next;
    }
    return sum + error;
  }

  static double[] solve(int order, boolean lower, Values a, IntToDoubleFunction b) {
    double[] x = new double[order];
    for (int step = 0; step < order; step++) {
      int i = lower ? step : order - 1 - step;
      x[i] = (b.applyAsDouble(i) - dot(order, k -> a.at(i, k), k -> x[k])) / a.at(i, i);
    }
    return x;
  }
}

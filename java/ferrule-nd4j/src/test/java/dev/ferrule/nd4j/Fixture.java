package dev.ferrule.nd4j;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.nd4j.linalg.indexing.NDArrayIndex.interval;

import java.util.Random;
import java.util.function.Supplier;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;

/** Matrices of small integers, whose products are exact, and an oracle in plain Java. */
abstract class Fixture {
  static final int M = 7;
  static final int K = 11;
  static final int N = 5;

  private final Random random = new Random(1);
  DataType type = DataType.FLOAT;

  final INDArray matrix(int rows, int columns, char order) {
    double[] values = random.ints(rows * (long) columns, -9, 10).asDoubleStream().toArray();
    return Nd4j.createFromArray(values).reshape(rows, columns).castTo(type).dup(order);
  }

  /** Forms: 'c' and 'f' are whole, 'C' and 'F' are blocks, and 't' is a transposed block. */
  final INDArray operand(int rows, int columns, char form) {
    return switch (form) {
      case 'c', 'f' -> matrix(rows, columns, form);
      case 't' -> operand(columns, rows, 'C').transpose();
      default -> block(matrix(rows + 3, columns + 4, Character.toLowerCase(form)), rows, columns);
    };
  }

  static INDArray block(INDArray whole, int rows, int columns) {
    return whole.get(interval(1, 1 + rows), interval(2, 2 + columns));
  }

  static double[][] values(INDArray matrix) {
    double[][] values = new double[matrix.rows()][matrix.columns()];
    for (int i = 0; i < values.length; i++) {
      for (int j = 0; j < values[i].length; j++) {
        values[i][j] = matrix.getDouble(i, j);
      }
    }
    return values;
  }

  static double[][] product(INDArray a, INDArray b) {
    return product(1, a, b, 0, Nd4j.zeros(a.rows(), b.columns()));
  }

  static double[][] product(double alpha, INDArray a, INDArray b, double beta, INDArray c) {
    double[][] result = values(c);
    for (int i = 0; i < result.length; i++) {
      for (int j = 0; j < result[i].length; j++) {
        result[i][j] *= beta;
        for (int k = 0; k < a.columns(); k++) {
          result[i][j] += alpha * a.getDouble(i, k) * b.getDouble(k, j);
        }
      }
    }
    return result;
  }

  static void assertHolds(double[][] expected, INDArray actual) {
    double[][] values = values(actual);
    assertEquals(expected.length, values.length);
    for (int row = 0; row < values.length; row++) {
      assertArrayEquals(expected[row], values[row], 1e-9, "row " + row);
    }
  }

  /** Checks a result, and how many products Ferrule did for it. */
  static void assertGives(double[][] expected, int offloaded, Supplier<INDArray> work) {
    long before = Nd4jOffload.stats().products();
    assertHolds(expected, work.get());
    assertEquals(offloaded, Nd4jOffload.stats().products() - before);
  }
}

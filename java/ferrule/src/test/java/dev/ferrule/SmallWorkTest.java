package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The shapes for which a GPU has kernels of Ferrule's own, and those on either side of them. */
class SmallWorkTest extends BlasFixture {
  private CudaArray upload(double[] values) {
    return scope.add(scope.upload(values).cast(type));
  }

  private double[] contents(CudaArray array) {
    return scope.add(array.cast(FLOAT64)).toDoubleArray();
  }

  /** A batch of small integers, each in the corner of a matrix with a margin. */
  private final class Batch {
    final double[] values;
    final CudaArray array;
    final MatrixBatch view;
    private final boolean rowMajor = random.nextBoolean();
    private final int height;
    private final int width;

    Batch(int count, int rows, int columns, int margin) {
      height = (rowMajor ? rows : columns) + margin;
      width = (rowMajor ? columns : rows) + margin;
      values = random.ints((long) count * height * width, -5, 6).asDoubleStream().toArray();
      array = upload(values);
      MatrixBatch stored = array.matrices(count, height, width);
      view = (rowMajor ? stored : stored.transpose()).block(0, 0, rows, columns);
    }

    int index(int matrix, int row, int column) {
      return (matrix * height + (rowMajor ? row : column)) * width + (rowMajor ? column : row);
    }
  }

  @ParameterizedTest
  @CsvSource({"1,1,1", "3,5,2", "4,4,4", "8,4,12", "12,11,9", "16,16,16", "24,8,20", "13,28,4"})
  void tinyBatchesAreRightInEveryLayoutAndAlignment(int m, int n, int k) {
    repeat(
        m,
        () -> {
          int count = random.nextInt(2, 70);
          int margin = new int[] {0, 0, 4, 1}[random.nextInt(4)];
          Batch a = new Batch(count, m, k, margin);
          Batch b = new Batch(count, k, n, margin);
          Batch c = new Batch(count, m, n, margin);
          for (int matrix = 0; matrix < count; matrix++) {
            for (int place = 0; place < m * n; place++) {
              int at = c.index(matrix, place / n, place % n);
              double sum = 0;
              for (int l = 0; l < k; l++) {
                sum +=
                    a.values[a.index(matrix, place / n, l)]
                        * b.values[b.index(matrix, l, place % n)];
              }
              c.values[at] = combine(sum, c.values[at]);
            }
            if (beta == 0) {
              c.view.get(matrix).fill(Double.NaN);
            }
          }
          blas.gemmBatched(alpha, a.view, b.view, beta, c.view);
          assertArrayEquals(c.values, contents(c.array), 1e-30);
        });
  }

  @ParameterizedTest
  @CsvSource({"1,513,784", "3,10,129", "33,250,512", "9,1001,2048", "300,7,1025", "70,300,200"})
  void layersWithFewOutputsAreRight(int batch, int outputs, int depth) {
    type = FLOAT32;
    for (boolean rowMajor : new boolean[] {true, false}) {
      var x = new PaddedMatrix(scope, type, batch, depth, true, random);
      var w = new PaddedMatrix(scope, type, outputs, depth, true, random);
      var bias = new PaddedMatrix(scope, type, outputs, 1, rowMajor, random);
      var y = new PaddedMatrix(scope, type, batch, outputs, rowMajor, random, scaledBy(0));
      blas.linear(x.view, w.view, bias.view.column(0), Activation.RELU, y.view);
      y.assertHolds(
          (i, j) -> Math.max(0, dot(depth, l -> x.at(i, l), l -> w.at(j, l)) + bias.at(j, 0)),
          tolerance(depth));
    }
  }

  @ParameterizedTest
  @CsvSource({"FLOAT16,72,0", "BFLOAT16,200,0.5"})
  void veryManyShortRowsOfHalvesTimesAVectorAreRight(DataType half, int depth, double factor) {
    type = half;
    int period = 101;
    int rows = 2600 * period + 3;
    double[] pattern = random.ints((long) period * (depth + 8), -5, 6).asDoubleStream().toArray();
    double[] x = random.ints(depth, -5, 6).asDoubleStream().toArray();
    MatrixView a = scope.uninitialized(half, rows * (depth + 8L)).matrix(rows, depth + 8);
    VectorView chosen =
        scope.upload(IntStream.range(0, rows).map(i -> i % period).toArray()).vector();
    new CudaOps().gatherRows(upload(pattern).matrix(period, depth + 8), chosen, a);
    CudaArray y = scope.uninitialized(FLOAT32, rows + 1);
    y.fill(factor == 0 ? Double.NaN : 6);
    y.slice(rows, 1).fill(7);
    blas.gemv(2, a.block(0, 0, rows, depth), upload(x).vector(), factor, y.slice(0, rows).vector());
    double[] expected = new double[rows + 1];
    Arrays.setAll(
        expected,
        i ->
            i == rows
                ? 7
                : i >= period
                    ? expected[i - period]
                    : 6 * factor + 2 * dot(depth, k -> pattern[i * (depth + 8) + k], k -> x[k]));
    assertArrayEquals(expected, contents(y), 1e-30);
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 255, 2049, 8192, 8193, 1_200_001})
  void iamaxChoosesTheFirstOfEqualsAndNanOnlyIfItComesFirst(int length) {
    for (DataType real : new DataType[] {FLOAT32, FLOAT64}) {
      type = real;
      CudaArray x = upload(new double[length]);
      assertEquals(0, blas.iamax(x.vector()));
      x.slice(length / 2, length - length / 2).fill(-3);
      assertEquals(length / 2, blas.iamax(x.vector()));
      x.slice(1, length - 1).fill(Double.NaN);
      assertEquals(0, blas.iamax(x.vector()));
      x.slice(length - 1, 1).fill(Double.NEGATIVE_INFINITY);
      assertEquals(length - 1, blas.iamax(x.vector()));
      x.slice(0, 1).fill(Double.NaN);
      assertEquals(0, blas.iamax(x.vector()));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  void theNormOfALongVectorNeitherOverflowsNorUnderflows(DataType real) {
    int reach = real == FLOAT32 ? 115 : 1010;
    CudaArray x = scope.uninitialized(real, 25_000);
    for (int exponent = -reach; exponent <= reach; exponent += 5) {
      // The two sizes lie on either side of wherever the method changes its scale.
      x.fill(Math.scalb(0.75, exponent));
      x.slice(0, 5000).fill(Math.scalb(-2.0, exponent));
      double norm = Math.scalb(blas.nrm2(x.vector()), -exponent);
      assertEquals(Math.sqrt(31_250), norm, real == FLOAT32 ? 1e-4 : 1e-12, "2^" + exponent);
    }
  }

  @Test
  void aReductionBehindLongWorkWaitsForIt() {
    CudaArray x = scope.zeros(FLOAT32, 1000);
    keepBusy(blas.stream(), 20);
    x.fill(2);
    assertEquals(4000, blas.dot(x.vector(), x.vector()));
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.DataType.INT64;
import static java.lang.Float.NEGATIVE_INFINITY;
import static java.lang.Float.NaN;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.PaddedMatrix.Values;
import java.util.Comparator;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RowOpsTest extends OpsFixture {
  private static double[] perRow(PaddedMatrix x, Values term, ToDoubleFunction<DoubleStream> fold) {
    return IntStream.range(0, x.rows)
        .mapToDouble(
            i -> fold.applyAsDouble(IntStream.range(0, x.columns).mapToDouble(j -> term.at(i, j))))
        .toArray();
  }

  @ParameterizedTest
  @CsvSource({
    "0,4",
    "3,0",
    "1,1",
    "7,10",
    "70,129",
    "3,40001",
    "1,300001",
    "9,250003",
    "2100,1030"
  })
  void sumsMeansAndMaximaOfRowsAndColumnsAreRight(int m, int n) {
    repeat(
        (long) m * n,
        () -> {
          PaddedMatrix x = matrix(m, n);
          double[] sums = perRow(x, x::at, DoubleStream::sum);
          double[] maxima = perRow(x, x::at, row -> row.max().orElse(Double.NEGATIVE_INFINITY));
          PaddedMatrix output = output(m, 1);
          VectorView each = output.view.column(0);
          boolean asColumns = random.nextBoolean();
          MatrixView input = asColumns ? x.view.transpose() : x.view;
          run(
              asColumns,
              () -> ops.sumOfEachColumn(input, each),
              () -> ops.sumOfEachRow(input, each));
          assertClose(output, 4 * Math.sqrt(n), (i, j) -> sums[i]);
          run(
              asColumns,
              () -> ops.meanOfEachColumn(input, each),
              () -> ops.meanOfEachRow(input, each));
          assertClose(output, 4 / Math.sqrt(n + 1), (i, j) -> sums[i] / n);
          run(
              asColumns,
              () -> ops.maxOfEachColumn(input, each),
              () -> ops.maxOfEachRow(input, each));
          output.assertHolds((i, j) -> maxima[i], 0);
        });
  }

  private static void run(boolean first, Runnable one, Runnable other) {
    (first ? one : other).run();
  }

  @Test
  void halvesAreSummedInSinglePrecisionAndNanIsTheMaximum() {
    CudaArray x = scope.uninitialized(FLOAT16, 2_000_000);
    CudaArray each = scope.uninitialized(FLOAT32, 2);
    x.fill(3);
    ops.sumOfEachRow(x.matrix(2, 1_000_000), each.vector());
    assertArrayEquals(new float[] {3e6f, 3e6f}, each.toFloatArray());
    x.slice(777_777, 1).fill(Double.NaN);
    ops.maxOfEachRow(x.matrix(2, 1_000_000), each.vector());
    assertArrayEquals(new float[] {NaN, 3}, each.toFloatArray());
  }

  @ParameterizedTest
  @CsvSource({"0,4", "1,1", "7,10", "70,129", "5,520", "2,9001", "4100,1030"})
  void functionsOfRowsAreRightInPlaceOrNot(int m, int n) {
    repeat(
        (long) m * n,
        () -> {
          PaddedMatrix x = matrix(m, n);
          PaddedMatrix y = output(m, n);
          double[] squares = perRow(x, (i, j) -> x.at(i, j) * x.at(i, j), DoubleStream::sum);
          ops.normalizeRows(x.view, y.view);
          assertClose(y, 0, (i, j) -> x.at(i, j) / Math.sqrt(squares[i]));

          double[] means = perRow(x, x::at, row -> row.sum() / n);
          double[] spreads =
              perRow(x, (i, j) -> Math.pow(x.at(i, j) - means[i], 2), DoubleStream::sum);
          ops.standardizeRows(x.view, 0.25, y.view);
          assertClose(y, 4, (i, j) -> (x.at(i, j) - means[i]) / Math.sqrt(spreads[i] / n + 0.25));

          double[] totals = perRow(x, (i, j) -> Math.exp(x.at(i, j)), DoubleStream::sum);
          Values softmax = (i, j) -> Math.exp(x.at(i, j)) / totals[i];
          ops.softmax(x.view, y.view);
          assertClose(y, 0, softmax);

          PaddedMatrix labels = indices(m, 1, (i, j) -> random.nextInt(n));
          for (MatrixView gradient : new MatrixView[] {null, x.view}) {
            PaddedMatrix losses = output(m, 1);
            ops.crossEntropy(x.view, labels.view.column(0), losses.view.column(0), gradient);
            assertClose(losses, 4, (i, j) -> -Math.log(softmax.at(i, (int) labels.at(i, 0))));
          }
          assertClose(
              x, 1.0 / (m + 1), (i, j) -> (softmax.at(i, j) - (labels.at(i, 0) == j ? 1 : 0)) / m);
        });
  }

  @ParameterizedTest
  @CsvSource({"FLOAT32,768,12345.678", "FLOAT64,10,0.1", "FLOAT32,9001,1000.1"})
  void aConstantRowIsStandardizedToZeros(DataType real, int n, double value) {
    CudaArray x = scope.uninitialized(real, n);
    x.fill(value);
    ops.standardizeRows(x.matrix(1, n), 0, x.matrix(1, n));
    assertEquals(0, blas.asum(x.vector()));
  }

  @Test
  void rowsAtTheEndsOfTheRangeNeitherOverflowNorUnderflow() {
    float tiny = Float.MIN_VALUE;
    CudaArray x = scope.upload(new float[] {1.5e38f, -2e38f, 3 * tiny, 4 * tiny, 0, 0});
    ops.normalizeRows(x.matrix(3, 2), x.matrix(3, 2));
    assertArrayEquals(new float[] {0.6f, -0.8f, 0.6f, 0.8f, 0, 0}, x.toFloatArray(), 1e-6f);

    x.copyFrom(new float[] {1e30f, -1e30f, -1e4f, -1e4f, NEGATIVE_INFINITY, 5});
    CudaArray losses = scope.uninitialized(FLOAT32, 3);
    ops.crossEntropy(
        x.matrix(3, 2), scope.upload(new int[] {1, 1, 1}).vector(), losses.vector(), null);
    assertArrayEquals(new float[] {2e30f, (float) Math.log(2), 0}, losses.toFloatArray(), 1e-6f);
    ops.softmax(x.matrix(3, 2), x.matrix(3, 2));
    assertArrayEquals(new float[] {1, 0, 0.5f, 0.5f, 0, 1}, x.toFloatArray());
  }

  @ParameterizedTest
  @CsvSource({
    "0,5,2",
    "3,5,0",
    "1,1,1",
    "9,10,10",
    "40,300,7",
    "3,70,33",
    "2,1024,1024",
    "3,5000,1000",
    "2,50001,10",
    "1,70001,1024"
  })
  void topKAndArgmaxGiveTiesToTheLowerColumnAndPutNanLast(int m, int n, int k) {
    repeat(
        (long) m * n * 30,
        () -> {
          Values[] kinds = {
            (i, j) -> random.nextGaussian(),
            (i, j) -> random.nextInt(4) == 0 ? NaN : random.nextInt(-2, 3) * (j % 2 - 0.5),
            (i, j) -> j / 16.0,
            (i, j) -> j % 997 == 5 ? NEGATIVE_INFINITY : NaN
          };
          PaddedMatrix x = matrix(type, m, n, kinds[random.nextInt(kinds.length)]);
          int[][] best = new int[m][];
          for (int row = 0; row < m; row++) {
            int i = row;
            // Doubles are ordered with NaN last, and adding 0 makes the two zeros one.
            Comparator<Integer> order = Comparator.comparingDouble(j -> -x.at(i, j) + 0.0);
            best[i] = IntStream.range(0, n).boxed().sorted(order).mapToInt(j -> j).toArray();
          }
          PaddedMatrix values = output(m, k);
          PaddedMatrix indices = indices(m, k, (i, j) -> -1);
          ops.topK(x.view, values.view, indices.view);
          indices.assertHolds((i, j) -> best[i][j], 0);
          values.assertHolds((i, j) -> x.at(i, best[i][j]), 0);
          PaddedMatrix first = indices(m, 1, (i, j) -> -1);
          ops.argmax(x.view, first.view.column(0));
          first.assertHolds((i, j) -> best[i][0], 0);
        });
  }

  @Test
  void aRowOfMillionsIsSelectedFromInAGraph() {
    CudaArray x = scope.zeros(FLOAT32, 6_000_000);
    CudaArray values = scope.uninitialized(FLOAT32, 4);
    CudaArray indices = scope.uninitialized(INT64, 4);
    try (CudaGraph graph =
        CudaGraph.record(
            on ->
                new CudaOps(on)
                    .topK(x.matrix(1, x.length()), values.matrix(1, 4), indices.matrix(1, 4)))) {
      x.slice(5_999_999, 1).fill(2);
      x.slice(3_000_000, 2).fill(1);
      graph.replay();
    }
    assertArrayEquals(new long[] {5_999_999, 3_000_000, 3_000_001, 0}, indices.toLongArray());
  }

  @ParameterizedTest
  @CsvSource({"0,3,0", "5,0,2", "1,1,3", "9,16,20", "50,301,7", "3,4104,5", "40,1,20001"})
  void gatheredRowsAreThoseAtTheIndices(int m, int n, int count) {
    repeat(
        (long) count * n,
        () -> {
          DataType any = random.nextBoolean() ? type : random.nextBoolean() ? INT64 : DataType.INT8;
          PaddedMatrix source = matrix(any, m, n, (i, j) -> random.nextInt(-99, 99));
          PaddedMatrix indices = indices(count, 1, (i, j) -> random.nextInt(m));
          PaddedMatrix output = matrix(any, count, n, (i, j) -> 100);
          ops.gatherRows(source.view, indices.view.column(0), output.view);
          output.assertHolds((i, j) -> source.at((int) indices.at(i, 0), j), 0);
        });
  }

  @Test
  void anIndexOrALabelOutOfRangeIsAnErrorAndNothingIsWritten() {
    int count = 30_000;
    MatrixView source = scope.zeros(FLOAT32, 6).matrix(3, 2);
    CudaArray output = scope.uninitialized(FLOAT32, 3L * count);
    MatrixView wide = output.matrix(count, 3);
    VectorView losses = scope.zeros(FLOAT32, count).vector();
    output.fill(1);
    for (long bad : new long[] {-1, 3, 1L << 32, -(1L << 40)}) {
      CudaArray indices = scope.zeros(INT64, count);
      indices.slice(random.nextInt(count), 1).fill(bad);
      Class<IndexOutOfBoundsException> outside = IndexOutOfBoundsException.class;
      MatrixView narrow = wide.block(0, 0, count, 2);
      assertRefused(
          outside, () -> ops.gatherRows(source, indices.vector(), narrow), "is " + bad, "3 rows");
      assertRefused(
          outside,
          () -> ops.crossEntropy(wide, indices.vector(), losses, wide),
          "is " + bad,
          "3 classes");
    }
    assertEquals(3.0 * count, blas.dot(output.vector(), output.vector()));
  }

  @Test
  void inAGraphABadLabelGivesNanAndAGatherIsRefused() {
    CudaArray logits = scope.zeros(FLOAT64, 4);
    CudaArray losses = scope.zeros(FLOAT64, 2);
    VectorView labels = scope.upload(new int[] {1, Integer.MAX_VALUE}).vector();
    MatrixView x = logits.matrix(2, 2);
    try (CudaGraph graph =
        CudaGraph.record(
            stream -> {
              var on = new CudaOps(stream);
              assertRefused(
                  IllegalStateException.class,
                  () -> on.gatherRows(x.row(0), labels, losses.vector()),
                  "graph");
              on.crossEntropy(x, labels, losses.vector(), x);
            })) {
      graph.replay();
    }
    assertArrayEquals(new double[] {Math.log(2), NaN}, losses.toDoubleArray(), 1e-15);
    assertArrayEquals(new double[] {0.25, -0.25, NaN, NaN}, logits.toDoubleArray());
  }

  @Test
  void whatDoesNotFitIsRefused() {
    MatrixView x = scope.zeros(FLOAT32, 2 * 2000).matrix(2, 2000);
    MatrixView y = scope.zeros(FLOAT32, 2 * 2000).matrix(2, 2000);
    MatrixView indices = scope.zeros(INT32, 2 * 2000).matrix(2, 2000);
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> ops.topK(x, y, indices), "topK", "k is 2000", "1024");
    assertRefused(bad, () -> ops.argmax(x.block(0, 0, 2, 0), indices.column(0)), "0 elements");
    assertRefused(bad, () -> ops.argmax(x, y.column(0)), "FLOAT32", "INT32 or INT64");
    assertRefused(bad, () -> ops.sumOfEachRow(x, y.row(0)), "sumOfEachRow", "2000x1", "2x1");
    assertRefused(bad, () -> ops.sumOfEachRow(x, x.column(0)), "overlaps");
    assertRefused(bad, () -> ops.softmax(x, y.transpose()), "2000x2", "2x2000");
    assertRefused(bad, () -> ops.standardizeRows(x, -1, y), "epsilon");
    assertRefused(bad, () -> ops.gatherRows(x, indices.column(0), x), "overlaps");
    assertRefused(bad, () -> ops.gatherRows(indices, indices.column(0), x), "INT32", "FLOAT32");
  }
}

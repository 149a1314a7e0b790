package dev.ferrule;

import static dev.ferrule.Layout.COLUMN_MAJOR;
import static dev.ferrule.Layout.ROW_MAJOR;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.PaddedMatrix.Values;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Products of heap arrays that are large enough for a GPU to take in panels. */
class HeapProductTest extends BlasFixture {
  /** The rows of {@code a} and the columns of {@code b} repeat, so that the oracle is quick. */
  private static final int ROWS = 13;

  private static final int COLUMNS = 17;

  @ParameterizedTest
  @CsvSource({
    "FLOAT32, 700, 17000, 90, 1.5, 0, abc, ''",
    "FLOAT64, 9000, 500, 300, -0.75, -1.25, abc, abc",
    "FLOAT32, 30, 50, 170000, 1, 1, abc, b",
    "FLOAT64, 9000, 70, 600, 0.5, 1, a, c",
    "FLOAT64, 50, 70, 90000, 0.5, 0, ab, a",
    "FLOAT64, 600, 11000, 30, 1, -1.25, c, bc",
    "FLOAT32, 700, 900, 1100, 0, -1.25, abc, a",
    "FLOAT64, 700, 900, 1100, 0, 0, abc, c"
  })
  void multipliesBlocksInAnyLayoutWhereverTheyAre(
      DataType type, int m, int n, int k, double alpha, double beta, String onHeap, String byRows) {
    this.type = type;
    this.alpha = alpha;
    this.beta = beta;
    check(m, n, k, onHeap, byRows);
  }

  @ParameterizedTest
  @CsvSource({"FLOAT64, 2100, 2500, 1100, 0, ac", "FLOAT32, 3100, 2900, 1500, -1.25, b"})
  void operandsMayBeLargerThanTheDeviceLimit(
      DataType type, int m, int n, int k, double beta, String byRows) {
    this.type = type;
    this.alpha = 0.5;
    this.beta = beta;
    memory.setDeviceLimit(memory.stats().liveBytes() + 8 * MIB);
    check(m, n, k, "abc", byRows);
  }

  @Test
  void theSameInputsGiveTheSameBitsOnEveryThread() throws Exception {
    int m = 300;
    int n = 21_000;
    int k = 320;
    MatrixView a = MatrixView.ofHeap(randomFloats(m * k), m, k, ROW_MAJOR);
    MatrixView b = MatrixView.ofHeap(randomFloats(k * n), k, n, COLUMN_MAJOR);
    float[][] outputs = new float[4][m * n];
    inParallel(
        outputs.length,
        thread -> blas.gemm(1, a, b, 0, MatrixView.ofHeap(outputs[thread], m, n, COLUMN_MAJOR)));
    for (float[] output : outputs) {
      assertArrayEquals(outputs[0], output);
    }
  }

  @Test
  void waitsForTheWorkThatWritesAnOperandOnAnotherStream() {
    int n = 600;
    float[] ones = new float[n * 9000];
    Arrays.fill(ones, 1);
    float[] sums = new float[ones.length];
    MatrixView a = scope.zeros(DataType.FLOAT32, (long) n * n).matrix(n, n);
    try (CudaStream other = device.newStream()) {
      keepBusy(other, 20);
      a.fill(2, other);
      MatrixView b = MatrixView.ofHeap(ones, n, 9000, COLUMN_MAJOR);
      blas.gemm(1, a, b, 0, MatrixView.ofHeap(sums, n, 9000, COLUMN_MAJOR));
    }
    assertEquals(0, IntStream.range(0, sums.length).filter(i -> sums[i] != 2 * n).count());
  }

  @Test
  void refusesMisuseBeforeWritingAnything() {
    float[] values = randomFloats(2000 * 3000);
    float[] before = values.clone();
    MatrixView all = MatrixView.ofHeap(values, 2000, 3000, COLUMN_MAJOR);
    MatrixView b = MatrixView.ofHeap(new float[20 * 2900], 20, 2900, ROW_MAJOR);
    MatrixView c = all.block(0, 0, 2000, 2900);
    MatrixView a = all.block(0, 2900, 2000, 20);
    MatrixView wide = MatrixView.ofHeap(new double[20 * 2900], 20, 2900, ROW_MAJOR);
    Class<? extends Throwable> misuse = IllegalArgumentException.class;
    assertRefused(misuse, () -> blas.gemm(1, all.block(0, 2899, 2000, 20), b, 0, c), "overlaps");
    assertRefused(misuse, () -> blas.gemm(1, a, b, 0, all), "shapes");
    assertRefused(misuse, () -> blas.gemm(1, a, wide, 0, c), "types");
    assertRefused(
        IllegalStateException.class,
        () -> CudaGraph.record(stream -> new CudaBlas(stream).gemm(1, a, b, 0, c)),
        "graph");
    assertArrayEquals(before, values);
  }

  /** The operands named in {@code onHeap} are there, and those in {@code byRows} are row-major. */
  private void check(int m, int n, int k, String onHeap, String byRows) {
    double[] left = random.doubles((long) ROWS * k, -1, 1).toArray();
    double[] right = random.doubles((long) COLUMNS * k, -1, 1).toArray();
    int[][] sizes = {{m, k}, {k, n}, {m, n}};
    Values[] values = {
      (i, l) -> alpha == 0 ? Double.NaN : left[i % ROWS * k + l],
      (l, j) -> alpha == 0 ? Double.NaN : right[j % COLUMNS * k + l],
      scaledBy(beta)
    };
    PaddedMatrix[] operands = new PaddedMatrix[3];
    for (int i = 0; i < 3; i++) {
      String name = "abc".substring(i, i + 1);
      MemoryScope place = onHeap.contains(name) ? null : scope;
      operands[i] =
          new PaddedMatrix(
              place, type, sizes[i][0], sizes[i][1], byRows.contains(name), random, values[i]);
    }
    double[] products = new double[ROWS * COLUMNS];
    Arrays.setAll(
        products,
        i -> dot(k, l -> operands[0].at(i / COLUMNS, l), l -> operands[1].at(l, i % COLUMNS)));
    blas.gemm(alpha, operands[0].view, operands[1].view, beta, operands[2].view);
    operands[2].assertHolds(
        (i, j) -> combine(products[i % ROWS * COLUMNS + j % COLUMNS], operands[2].at(i, j)),
        tolerance(k));
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Split products in every form. On small integers they must have the bits of plain ones. */
class SplitTest extends SplitFixture {
  private static final int N = 1100;

  /** A block of random small integers, among guard cells. */
  private record Block(CudaArray array, MatrixView view) {}

  private Block block(MemoryScope owner, long rows, long columns, boolean rowMajor) {
    // Half of the blocks can be read four elements at a time.
    int margin = random.nextBoolean() ? 4 : 1;
    long height = (rows + 11) / 4 * 4 + margin;
    long width = (columns + 11) / 4 * 4 + margin;
    CudaArray array = owner.uninitialized(FLOAT32, height * width);
    int period = (int) Math.min(array.length(), 1_000_003);
    array.slice(0, period).copyFrom(values(1, period, (r, line, k) -> r.nextInt(-3, 4)));
    for (long done = period; done < array.length(); done *= 2) {
      long count = Math.min(done, array.length() - done);
      array.slice(done, count).copyFrom(array.slice(0, count));
    }
    Layout layout = rowMajor ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR;
    return new Block(
        array, array.matrix(height, width, layout).block(margin, margin, rows, columns));
  }

  private void assertSplitLikePlain(
      Block c, double tolerance, BiConsumer<CudaBlas, MatrixView> call) {
    try (CudaArray before = c.array.copy()) {
      assertTrue(isSplit(() -> call.accept(blas, c.view)));
      try (CudaArray ours = c.array.copy()) {
        c.array.copyFrom(before);
        assertFalse(isSplit(() -> call.accept(plain, c.view)));
        blas.axpy(-1, c.array.vector(), ours.vector());
        assertFalse(Double.isNaN(blas.asum(ours.vector())));
        assertEquals(0, ours.slice(blas.iamax(ours.vector()), 1).toFloatArray()[0], tolerance);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"1025,1151,1031", "2051,3001,257", "899,901,5003", "8199,641,1088"})
  void gemmIsRightInEveryLayoutAndTouchesOnlyItsOutput(int m, int n, int k) {
    for (int layouts = 0; layouts < 8; layouts++) {
      try (MemoryScope work = memory.newScope()) {
        MatrixView a = block(work, m, k, layouts % 2 == 0).view;
        MatrixView b = block(work, k, n, layouts / 2 % 2 == 0).view;
        Block c = block(work, m, n, layouts < 4);
        double beta = new double[] {0, 1, -1.25}[layouts % 3];
        if (beta == 0) {
          c.view.fill(Double.NaN);
        }
        assertSplitLikePlain(c, 0, (on, out) -> on.gemm(-0.5, a, b, beta, out));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"2100,1500", "300,200001", "1000,9001"})
  void syrkWritesOneTriangleAndGemmSplitsAMirroredInputOnce(int n, int k) {
    for (int form = 0; form < 4; form++) {
      try (MemoryScope work = memory.newScope()) {
        MatrixView a = block(work, n, k, random.nextBoolean()).view;
        Block c = block(work, n, n, form < 2);
        Triangle triangle = form % 2 == 0 ? Triangle.UPPER : Triangle.LOWER;
        double beta = form % 3;
        assertSplitLikePlain(c, 0, (on, out) -> on.syrk(triangle, 0.5, a, beta, out));
        if (n >= 1000) {
          assertSplitLikePlain(c, 0, (on, out) -> on.gemm(1, a, a.transpose(), beta, out));
        }
      }
    }
  }

  @ParameterizedTest
  @EnumSource
  void aLayerHasItsBiasAndActivationInBothLayouts(Activation activation) {
    MatrixView input = block(scope, 1500, 1000, true).view;
    MatrixView weights = block(scope, N, 1000, true).view;
    VectorView bias = block(scope, N, 1, random.nextBoolean()).view.column(0);
    for (boolean rowMajor : new boolean[] {true, false}) {
      Block output = block(scope, 1500, N, rowMajor);
      assertSplitLikePlain(
          output, 0, (on, out) -> on.linear(input, weights, bias, activation, out));
    }
  }

  @ParameterizedTest
  @CsvSource({"1001,1003,150001", "300001,1001,1003", "1001,300001,1003"})
  void inputsOfOverAGibibyteAreSplitInPanels(int m, int n, int k) {
    MatrixView a = block(scope, m, k, true).view;
    MatrixView b = block(scope, n, k, true).view;
    VectorView bias = block(scope, n, 1, false).view.column(0);
    Block c = block(scope, m, n, true);
    assertSplitLikePlain(c, 0, (on, out) -> on.gemm(2, a, b.transpose(), 3, out));
    assertSplitLikePlain(c, 0, (on, out) -> on.linear(a, b, bias, Activation.RELU, out));
    assertTrue(memory.stats().liveBytes() > 1 << 30);
  }

  @Test
  void theGramMatrixOfAMillionRowsIsNoLessAccurateThanInCublas() {
    int n = 128;
    MatrixView a = matrix(scope, n, 1_000_000, (random, line, k) -> random.nextDouble());
    Oracle oracle = new Oracle(scope, a, a.transpose());
    MatrixView c = scope.zeros(FLOAT32, (long) n * n).matrix(n, n);
    Errors[] errors = new Errors[2];
    for (int side = 0; side < 2; side++) {
      CudaBlas on = side == 0 ? blas : plain;
      for (Triangle triangle : Triangle.values()) {
        assertEquals(side == 0, isSplit(() -> on.syrk(triangle, 1, a, 0, c)));
      }
      errors[side] = oracle.errorsOf(c);
    }
    assertTrue(
        errors[0].worst() <= errors[1].worst() && errors[0].norm() <= errors[1].norm(),
        Arrays.toString(errors));
  }

  @Test
  void threadsOnOneStreamOrOnTheirOwnGetTheSameBitsEveryTime() throws Exception {
    MatrixView a = matrix(scope, N, N, NORMAL);
    MatrixView identity = matrix(scope, N, N, (random, line, k) -> line == k ? 1 : 0);
    CudaArray c = scope.uninitialized(FLOAT32, N * N);
    float[][] expected = new float[2][];
    for (int i = 0; i < 2; i++) {
      blas.gemm(1, a, i == 0 ? a : identity, 0, c.matrix(N, N));
      expected[i] = c.toFloatArray();
    }
    SplitStats before = blas.splitStats();
    inParallel(
        8,
        thread -> {
          try (CudaStream own = device.newStream();
              CudaArray out = memory.zeros(FLOAT32, N * N)) {
            for (int round = 0; round < 10; round++) {
              CudaBlas on = thread < 4 ? blas : new CudaBlas(own);
              on.gemm(1, a, round % 2 == 0 ? a : identity, 0, out.matrix(N, N));
              assertArrayEquals(expected[round % 2], out.toFloatArray());
            }
          }
        });
    assertEquals(
        new SplitStats(before.split() + 40, before.refused() + 40, before.withoutRoom()),
        blas.splitStats());
  }

  static final class CountsOneProduct {
    public static void main(String[] arguments) {
      var memory = new CudaMemoryManager();
      MatrixView a = memory.zeros(FLOAT32, N * N).matrix(N, N);
      new CudaBlas().gemm(1, a, a, 0, memory.zeros(FLOAT32, N * N).matrix(N, N));
      System.out.println(new CudaBlas().splitStats());
    }
  }

  @Test
  void aSettingSelectsPlainFp32() throws Exception {
    Child.run(CountsOneProduct.class, "-Dferrule.blas.precision= Plain").assertEnded(0, "split=0");
    Child.run(CountsOneProduct.class, "-Dferrule.blas.precision=split").assertEnded(0, "split=1");
    Child.run(CountsOneProduct.class, "-Dferrule.blas.precision=half")
        .assertEnded(1, "ferrule.blas.precision", "split or plain");
  }

  @Test
  void withNoRoomOrInAGraphItGivesWayToCublas() {
    MatrixView a = matrix(scope, N, N, NORMAL);
    CudaArray c = scope.uninitialized(FLOAT32, N * N);
    plain.gemm(1, a, a, 0, c.matrix(N, N));
    float[] expected = c.toFloatArray();
    SplitStats before = blas.splitStats();

    c.zero();
    closing(CudaGraph.record(device, on -> new CudaBlas(on).gemm(1, a, a, 0, c.matrix(N, N))))
        .replay();
    assertArrayEquals(expected, c.toFloatArray());

    c.zero();
    memory.setDeviceLimit(memory.stats().liveBytes() + MIB);
    blas.gemm(1, a, a, 0, c.matrix(N, N));
    assertArrayEquals(expected, c.toFloatArray());
    assertEquals(
        new SplitStats(before.split(), before.refused(), before.withoutRoom() + 1),
        blas.splitStats());
  }
}

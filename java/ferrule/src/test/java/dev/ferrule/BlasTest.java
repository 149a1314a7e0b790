package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class BlasTest extends DeviceFixture {
  private static final DataType[] REAL = {FLOAT32, FLOAT64};

  /**
   * The matrix of a call's operand number {@code bit} is row-major if that bit of the form is set.
   */
  private PaddedMatrix operand(DataType type, int rows, int columns, int form, int bit) {
    return new PaddedMatrix(scope, type, rows, columns, (form >> bit & 1) != 0, random);
  }

  /** For a sum of so many terms of size 1 and random sign. TF32 would miss it by far. */
  private static double tolerance(DataType type, int terms) {
    return (type == FLOAT32 ? 0x1p-24 : 0x1p-53) * 4 * (terms + 4);
  }

  private static double sum(int count, IntToDoubleFunction term) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
      sum += term.applyAsDouble(i);
    }
    return sum;
  }

  @Test
  void aSmallProductIsExact() {
    CudaArray a = scope.upload(new float[] {1, 2, 3, 4, 5, 6});
    CudaArray b = scope.upload(new float[] {7, 8, 9, 10, 11, 12});
    CudaArray c = scope.zeros(FLOAT32, 4);
    blas.gemm(1, a.matrix(2, 3), b.matrix(3, 2), 0, c.matrix(2, 2));
    assertArrayEquals(new float[] {58, 64, 139, 154}, c.toFloatArray());
  }

  @ParameterizedTest
  @CsvSource({
    "3, 5, 7",
    "1, 5, 7",
    "3, 1, 7",
    "3, 5, 1",
    "1, 1, 9",
    "0, 5, 7",
    "3, 0, 7",
    "3, 5, 0",
    "1, 4, 0",
    "131, 67, 259",
    "33, 17, 70",
    "523, 270, 131",
    "2, 3, 3001"
  })
  void gemmIsRightInAllEightLayoutsAndTouchesOnlyItsOutput(int m, int n, int k) {
    for (DataType type : REAL) {
      for (int form = 0; form < 8; form++) {
        PaddedMatrix a = operand(type, m, k, form, 0);
        PaddedMatrix b = operand(type, n, k, form, 1);
        PaddedMatrix c = operand(type, m, n, form, 2);
        blas.gemm(-1.5, a.view, b.view.transpose(), 0.25, c.view);
        c.assertHolds(
            (i, j) -> -1.5 * sum(k, p -> a.at(i, p) * b.at(j, p)) + 0.25 * c.at(i, j),
            tolerance(type, k));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"3, 7", "1, 7", "7, 1", "0, 3", "3, 0", "2503, 61", "9, 40003", "701, 1030"})
  void gemvIsRightForEveryLayoutAndStride(int m, int n) {
    for (DataType type : REAL) {
      for (int form = 0; form < 8; form++) {
        PaddedMatrix a = operand(type, m, n, form, 0);
        PaddedMatrix x = operand(type, n, 1, form, 1);
        PaddedMatrix y = operand(type, m, 1, form, 2);
        blas.gemv(2, a.view, x.view.column(0), -0.5, y.view.column(0));
        y.assertHolds(
            (i, j) -> 2 * sum(n, p -> a.at(i, p) * x.at(p, 0)) - 0.5 * y.at(i, 0),
            tolerance(type, n));
      }
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 31, 1000, 100_003})
  void levelOneIsRightForEveryStride(int n) {
    for (DataType type : REAL) {
      for (int form = 0; form < 4; form++) {
        PaddedMatrix x = operand(type, 1, n, form, 0);
        PaddedMatrix y = operand(type, 1, n, form, 1);
        assertEquals(
            sum(n, i -> x.at(0, i) * y.at(0, i)),
            blas.dot(x.view.row(0), y.view.row(0)),
            tolerance(type, n));
        assertEquals(
            Math.sqrt(sum(n, i -> x.at(0, i) * x.at(0, i))),
            blas.nrm2(x.view.row(0)),
            tolerance(type, n));
        blas.axpy(3, x.view.row(0), y.view.row(0));
        y.assertHolds((i, j) -> y.at(0, j) + 3 * x.at(0, j), tolerance(type, 1));
        blas.scal(-2, x.view.row(0));
        blas.axpy(1, x.view.row(0), x.view.row(0));
        x.assertHolds((i, j) -> -4 * x.at(0, j), 0);
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  void aZeroScalarMeansThatItsOperandIsNotRead(DataType type) {
    for (int form = 0; form < 2; form++) {
      PaddedMatrix a = operand(type, 3, 4, form, 0);
      PaddedMatrix b = operand(type, 4, 5, form, 0);
      PaddedMatrix c = operand(type, 3, 5, form, 0);
      PaddedMatrix.Values product = (i, j) -> sum(4, p -> a.at(i, p) * b.at(p, j));
      c.view.fill(Double.NaN);
      blas.gemm(1, a.view, b.view, 0, c.view);
      c.view.column(1).fill(Double.NaN);
      blas.gemv(1, a.view, b.view.column(1), 0, c.view.column(1));
      c.assertHolds(product, tolerance(type, 4));

      a.view.fill(Double.NaN);
      blas.gemm(0, a.view, b.view, 2, c.view);
      blas.gemv(0, a.view, b.view.column(0), 1, c.view.column(0));
      blas.axpy(0, a.view.column(0), c.view.column(0));
      c.assertHolds((i, j) -> 2 * product.at(i, j), 2 * tolerance(type, 4));

      c.view.fill(Double.NaN);
      blas.gemm(0, a.view, b.view, 0, c.view);
      c.assertHolds((i, j) -> 0, 0);
    }
  }

  @Test
  void scalingByZeroKeepsNan() {
    CudaArray x = scope.upload(new float[] {Float.NaN, 2});
    blas.scal(0, x.vector());
    assertArrayEquals(new float[] {Float.NaN, 0}, x.toFloatArray());
  }

  @Test
  void nrm2NeitherOverflowsNorUnderflows() {
    for (float scale : new float[] {1e-30f, 1e-21f, 1e19f, 1e37f}) {
      assertEquals(
          5,
          blas.nrm2(scope.upload(new float[] {3 * scale, 0, -4 * scale}).vector()) / scale,
          1e-5);
    }
    for (double scale : new double[] {1e-300, 1e-160, 1e160, 1e307}) {
      assertEquals(
          5,
          blas.nrm2(scope.upload(new double[] {3 * scale, 0, -4 * scale}).vector()) / scale,
          1e-14);
    }
    assertEquals(0, blas.nrm2(scope.zeros(FLOAT32, 3).vector()));
    assertEquals(Double.NaN, blas.nrm2(scope.upload(new float[] {1, Float.NaN}).vector()));
    assertEquals(
        Double.POSITIVE_INFINITY,
        blas.nrm2(scope.upload(new float[] {1, Float.NEGATIVE_INFINITY}).vector()));
  }

  /** On the CPU its tiles are long enough to be cut into bands, and the last ones are ragged. */
  @Test
  void aLongProductAddsToEachElementOnce() {
    int m = 2075;
    int n = 1800;
    int k = 1000;
    double[] a = new double[m * k];
    double[] b = new double[k * n];
    double[] expected = new double[m * n];
    Arrays.setAll(a, at -> at % m);
    Arrays.setAll(b, at -> Math.floorDiv(at, k) + 1);
    Arrays.setAll(expected, at -> (double) k * (at % m) * b[at / m * k]);
    CudaArray c = scope.zeros(DataType.FLOAT64, expected.length);
    Layout layout = Layout.COLUMN_MAJOR;
    blas.gemm(
        1,
        scope.upload(a).matrix(m, k, layout),
        scope.upload(b).matrix(k, n, layout),
        1,
        c.matrix(m, n, layout));
    assertArrayEquals(expected, c.toDoubleArray());
  }

  @Test
  void aLargeMatrixTimesTheIdentityKeepsItsBits() {
    int n = 1024;
    float[] values = randomFloats(n * n);
    MatrixView identity = scope.zeros(FLOAT32, (long) n * n).matrix(n, n);
    identity.diagonal().fill(1);
    CudaArray product = scope.uninitialized(FLOAT32, (long) n * n);
    blas.gemm(1, scope.upload(values).matrix(n, n), identity, 0, product.matrix(n, n));
    assertArrayEquals(values, product.toFloatArray());
  }

  @Test
  void disjointBlocksOfOneArrayAreFineAndOverlapsAreRefused() {
    CudaArray array = scope.upload(new float[] {1, 2, 0, 0, 3, 4, 0, 0});
    MatrixView all = array.matrix(2, 4);
    MatrixView left = all.block(0, 0, 2, 2);
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.gemm(1, left, left, 0, all.block(0, 1, 2, 2)),
        "gemm",
        "overlaps");
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.gemv(1, left, all.column(2), 0, all.column(1)),
        "input a");
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.axpy(1, all.row(0).slice(0, 3), all.row(0).slice(1, 3)));
    blas.gemm(1, left, left, 0, all.block(0, 2, 2, 2));
    assertArrayEquals(new float[] {1, 2, 7, 10, 3, 4, 15, 22}, array.toFloatArray());
  }

  @Test
  void operandsThatDoNotFitAreRefusedWithTheirNumbers() {
    MatrixView a = scope.zeros(FLOAT32, 6).matrix(2, 3);
    MatrixView c = scope.zeros(FLOAT32, 4).matrix(2, 2);
    VectorView doubles = scope.zeros(FLOAT64, 3).vector();
    assertRefused(
        IllegalArgumentException.class, () -> blas.gemm(1, a, a, 0, c), "gemm", "2x3", "2x2");
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.gemv(1, a, c.row(0), 0, c.row(1)),
        "2x3",
        "x has 2");
    assertRefused(
        IllegalArgumentException.class, () -> blas.dot(a.row(0), c.row(0)), "dot", "3", "2");
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.axpy(1, a.row(0), doubles),
        "FLOAT32",
        "FLOAT64");
    assertRefused(
        UnsupportedOperationException.class,
        () -> blas.nrm2(scope.upload(new int[2]).vector()),
        "INT32");
    assertRefused(NullPointerException.class, () -> blas.scal(1, null));
    if (device.isGpu()) {
      assertRefused(
          IllegalArgumentException.class,
          () -> new CudaBlas(runtime.cpu()).nrm2(doubles),
          "" + device,
          "cpu");
    }
  }

  @Test
  void sixteenThreadsShareOneBlasWithTheirOwnShapesAndAlphas() throws Exception {
    inParallel(
        16,
        thread -> {
          int k = 8 + 30 * thread;
          CudaArray ones = scope.uninitialized(FLOAT32, 20L * k);
          CudaArray c = scope.uninitialized(FLOAT32, 400);
          ones.fill(1);
          float[] expected = new float[400];
          for (int alpha = 100 * thread; alpha < 100 * thread + 50; alpha++) {
            blas.gemm(alpha, ones.matrix(20, k), ones.matrix(k, 20), 0, c.matrix(20, 20));
            Arrays.fill(expected, (float) alpha * k);
            assertArrayEquals(expected, c.toFloatArray());
            assertEquals(20.0 * k, blas.dot(ones.vector(), ones.vector()));
          }
        });
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.PaddedMatrix.Values;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Mixed precision, batches and layers. */
class ProductTest extends BlasFixture {
  private static final List<int[]> SHAPES =
      List.of(
          new int[] {1, 1, 1},
          new int[] {1, 9, 5},
          new int[] {9, 1, 5},
          new int[] {3, 4, 0},
          new int[] {0, 4, 3},
          new int[] {35, 18, 27},
          new int[] {64, 32, 128},
          new int[] {5, 1100, 40});

  private PaddedMatrix padded(DataType type, int rows, int columns, Values values) {
    return new PaddedMatrix(scope, type, rows, columns, random.nextBoolean(), random, values);
  }

  private Values small(DataType type) {
    return (i, j) ->
        type == INT8 || type == INT32 ? random.nextInt(-128, 128) : random.nextDouble(-1, 1);
  }

  /** Rounding to the output's type, of values up to {@code size}, and the sum's own errors. */
  private static double error(DataType output, double size, int terms) {
    double sum = (output == FLOAT64 ? 0x1p-51 : 0x1p-22) * (terms + 4);
    return switch (output) {
      case INT32 -> 0;
      case FLOAT16 -> sum + size * 0x1p-11;
      case BFLOAT16 -> sum + size * 0x1p-8;
      default -> sum;
    };
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT16, FLOAT16",
    "FLOAT16, FLOAT32",
    "BFLOAT16, BFLOAT16",
    "BFLOAT16, FLOAT32",
    "INT8, INT32"
  })
  void mixedProductsAreRightInEveryLayout(DataType input, DataType output) {
    for (int round = 0; round < 6 * SHAPES.size(); round++) {
      int[] shape = SHAPES.get(round % SHAPES.size());
      int k = shape[2];
      alpha = random.nextInt(6) == 0 ? 0 : input == INT8 ? 1 : -0.75;
      beta = random.nextBoolean() ? 0 : input == INT8 ? 1 : 0.5;
      PaddedMatrix a = padded(input, shape[0], k, small(input));
      PaddedMatrix b = padded(input, k, shape[1], small(input));
      PaddedMatrix c =
          padded(output, shape[0], shape[1], input == INT8 ? small(output) : scaledBy(beta));
      if (shape[1] == 1) {
        blas.gemv(alpha, a.view, b.view.column(0), beta, c.view.column(0));
      } else {
        blas.gemm(alpha, a.view, b.view, beta, c.view);
      }
      c.assertHolds(
          (i, j) -> combine(dot(k, l -> a.at(i, l), l -> b.at(l, j)), c.at(i, j)),
          error(output, 2 + 2 * Math.sqrt(k), k));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void halvesAreSummedInSinglePrecision(DataType half) {
    int k = 1 << 16;
    CudaArray ones = scope.uninitialized(half, 8L * k);
    CudaArray signs = scope.uninitialized(half, 8L * k);
    CudaArray c = scope.zeros(half, 64);
    ones.fill(1);
    // Each half of the sum is beyond FLOAT16's range, and swallows the 1 in BFLOAT16.
    signs.fill(4);
    signs.slice(4L * k, 4L * k).fill(-4);
    signs.slice(0, 8).fill(5);
    blas.gemm(1, ones.matrix(8, k), signs.matrix(k, 8), 0, c.matrix(8, 8));
    for (float value : c.toFloatArray()) {
      assertEquals(1, value);
    }
  }

  @Test
  void aHalfPrecisionLayerOfMillionsOfWeightsIsRightInBothLayouts() {
    var x = new PaddedMatrix(scope, FLOAT16, 3, 300, true, random);
    var w = new PaddedMatrix(scope, FLOAT16, 15_001, 300, true, random);
    var bias = new PaddedMatrix(scope, FLOAT32, 15_001, 1, true, random);
    for (boolean rowMajor : new boolean[] {true, false}) {
      var y = new PaddedMatrix(scope, FLOAT32, 3, 15_001, rowMajor, random, scaledBy(0));
      blas.linear(x.view, w.view, bias.view.column(0), Activation.NONE, y.view);
      y.assertHolds(
          (i, j) -> dot(300, l -> x.at(i, l), l -> w.at(j, l)) + bias.at(j, 0),
          error(FLOAT32, 0, 300));
    }
  }

  @Test
  void onlyTf32RoundsItsInputs() {
    int n = 512;
    CudaArray a = scope.uninitialized(FLOAT32, (long) n * n);
    CudaArray b = scope.uninitialized(FLOAT32, (long) n * n);
    CudaArray c = scope.zeros(FLOAT32, (long) n * n);
    a.fill(1 + 0x1p-13);
    b.fill(1);
    blas.linear(a.matrix(n, n), b.matrix(n, n), null, Activation.NONE, c.matrix(n, n));
    assertEquals(n + 0x1p-4, c.toFloatArray()[n]);
    blas.withTf32().gemm(1, a.matrix(n, n), b.matrix(n, n), 0, c.matrix(n, n));
    assertEquals(device.properties().computeMajor() >= 8 ? n : n + 0x1p-4, c.toFloatArray()[n]);
  }

  private CudaArray integers(DataType type, long length) {
    return scope.add(scope.upload(random.ints(length, -3, 4).toArray()).cast(type));
  }

  private int[] values(CudaArray array) {
    return scope.add(array.cast(INT32)).toIntArray();
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32, FLOAT32",
    "FLOAT64, FLOAT64",
    "FLOAT16, FLOAT32",
    "BFLOAT16, BFLOAT16",
    "INT8, INT32"
  })
  void eachProductOfABatchIsRight(DataType input, DataType output) {
    int many = input == INT8 ? 300 : 70_000;
    for (int[] shape :
        new int[][] {{0, 2, 3, 4}, {1, 2, 3, 4}, {7, 5, 3, 9}, {3, 32, 48, 16}, {many, 2, 1, 3}}) {
      int count = shape[0];
      int m = shape[1];
      int n = shape[2];
      int k = shape[3];
      for (boolean shared : new boolean[] {false, true}) {
        CudaArray a = integers(input, (long) count * m * k);
        CudaArray b = integers(input, (long) (shared ? 1 : count) * n * k);
        CudaArray c = integers(output, (long) count * m * (n + 16));
        int[] left = values(a);
        int[] right = values(b);
        int[] expected = values(c);
        for (int row = 0; row < count * m; row++) {
          for (int place = 0; place < n * k; place++) {
            expected[row * (n + 16) + place / k] +=
                left[row * k + place % k] * right[(shared ? 0 : row / m * n * k) + place];
          }
        }
        MatrixBatch second = shared ? MatrixBatch.shared(b.matrix(n, k)) : b.matrices(count, n, k);
        blas.gemmBatched(
            1,
            a.matrices(count, m, k),
            second.transpose(),
            1,
            c.matrices(count, m, n + 16).block(0, 0, m, n));
        assertArrayEquals(expected, values(c));
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32, FLOAT32",
    "FLOAT64, FLOAT64",
    "FLOAT16, FLOAT16",
    "BFLOAT16, FLOAT32",
    "INT8, INT32"
  })
  void listsOfViewsGiveWhatSingleProductsGive(DataType input, DataType output) {
    int count = 9;
    for (Layout layout : Layout.values()) {
      for (int n : new int[] {5, 8, 24}) {
        MatrixBatch left = integers(input, 3L * count * n).matrices(count, 3, n);
        MatrixView right = integers(input, 2L * n * n).matrix(n, 2L * n, layout);
        CudaArray actual = integers(output, 6L * count * n);
        CudaArray expected = scope.copyOf(actual);
        MatrixBatch outputs = actual.matrices(count, 3, 2L * n, layout);
        List<MatrixView> a =
            IntStream.range(0, count).mapToObj(i -> left.get(i * i % count)).toList();
        List<MatrixView> c =
            IntStream.range(0, count).mapToObj(i -> outputs.get(i * 4 % count)).toList();
        try (CudaGraph graph =
            CudaGraph.record(
                stream ->
                    new CudaBlas(stream)
                        .gemmBatched(1, a, Collections.nCopies(count, right), 1, c))) {
          constants.purgeConstants();
          graph.replay();
        }
        blas.gemmBatched(1, a, Collections.nCopies(count, right), 1, c);
        for (int i = 0; i < 2 * count; i++) {
          blas.gemm(
              1,
              a.get(i % count),
              right,
              1,
              expected.matrices(count, 3, 2L * n, layout).get(i * 4 % count));
        }
        assertArrayEquals(values(expected), values(actual));
      }
    }
  }

  @Test
  void aListWithOneBadProductChangesNothing() {
    MatrixView x = scope.upload(new float[] {1, 2, 3, 4}).matrix(2, 2);
    CudaArray outputs = scope.zeros(FLOAT32, 8);
    MatrixView left = outputs.matrix(2, 4).block(0, 0, 2, 2);
    MatrixView right = outputs.matrix(2, 4).block(0, 2, 2, 2);
    List<MatrixView> both = List.of(x, x);
    var bad = IllegalArgumentException.class;
    assertRefused(bad, () -> blas.gemmBatched(1, both, both, 0, List.of(left)), "c has 1");
    assertRefused(bad, () -> blas.gemmBatched(1, both, both, 0, List.of(left, left)), "0 and 1");
    assertRefused(
        bad, () -> blas.gemmBatched(1, List.of(x, left), both, 0, List.of(left, right)), "0 and 1");
    assertRefused(
        bad,
        () -> blas.gemmBatched(1, both, both, 0, List.of(left, right.block(0, 0, 1, 2))),
        "product 1",
        "1x2");
    assertArrayEquals(new float[8], outputs.toFloatArray());
    float[] heap = new float[4];
    blas.gemmBatched(
        1, both, both, 0, List.of(right, MatrixView.ofHeap(heap, 2, 2, Layout.ROW_MAJOR)));
    assertArrayEquals(new float[] {7, 10, 15, 22}, heap);
    blas.gemmBatched(1, both, both, 1, List.of(left, right));
    assertArrayEquals(new float[] {7, 10, 14, 20, 15, 22, 30, 44}, outputs.toFloatArray());
  }

  @Test
  void aListMayMixArraysAndShapesAndNamesTheProductThatIsWrong() {
    MatrixView x = scope.upload(new float[] {1, 2, 3, 4}).matrix(2, 2);
    MatrixView y = scope.upload(new float[] {5, 6, 7, 8}).matrix(2, 2);
    CudaArray outputs = scope.zeros(FLOAT32, 10);
    CudaArray other = scope.zeros(FLOAT32, 4);
    MatrixBatch squares = outputs.slice(0, 8).matrices(2, 2, 2);
    List<MatrixView> a = List.of(x, x, x.block(1, 0, 1, 2), y.transpose());
    List<MatrixView> b = List.of(x, y, y, x);
    List<MatrixView> c =
        List.of(
            squares.get(1), squares.get(0), outputs.slice(8, 2).matrix(1, 2), other.matrix(2, 2));
    blas.gemmBatched(1, List.of(), List.of(), 0, List.of());
    blas.gemmBatched(1, a, b, 0, c);
    assertArrayEquals(new float[] {19, 22, 43, 50, 7, 10, 15, 22, 43, 50}, outputs.toFloatArray());
    assertArrayEquals(new float[] {26, 38, 30, 44}, other.toFloatArray());

    try (CudaArray constant = constants.getConstantBuffer(new float[4], FLOAT32)) {
      List<MatrixView> readOnly = List.of(c.get(0), c.get(1), c.get(2), constant.matrix(2, 2));
      assertRefused(
          UnsupportedOperationException.class,
          () -> blas.gemmBatched(2, a, b, 0, readOnly),
          "product 3",
          "read-only");
    }
    List<MatrixView> inPlace = List.of(x, y, y, c.get(3));
    assertRefused(
        IllegalArgumentException.class,
        () -> blas.gemmBatched(2, a, inPlace, 0, c),
        "product 3: the output overlaps the second input");
    other.close();
    assertRefused(IllegalStateException.class, () -> blas.gemmBatched(2, a, b, 0, c), "closed");
    assertArrayEquals(new float[] {19, 22, 43, 50, 7, 10, 15, 22, 43, 50}, outputs.toFloatArray());
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32, FLOAT32",
    "FLOAT64, FLOAT64",
    "FLOAT16, FLOAT16",
    "FLOAT16, FLOAT32",
    "BFLOAT16, BFLOAT16"
  })
  void aLayerIsRightForEveryActivationAndLayout(DataType input, DataType output) {
    for (Activation activation : Activation.values()) {
      for (int round = 0; round < 3 * SHAPES.size(); round++) {
        int[] shape = SHAPES.get(round % SHAPES.size());
        int k = shape[2];
        PaddedMatrix x = padded(input, shape[0], k, small(input));
        PaddedMatrix w = padded(input, shape[1], k, small(input));
        PaddedMatrix bias =
            random.nextInt(4) == 0 ? null : padded(output, shape[1], 1, small(output));
        PaddedMatrix y = padded(output, shape[0], shape[1], scaledBy(0));
        blas.linear(x.view, w.view, bias == null ? null : bias.view.column(0), activation, y.view);
        Values sums =
            (i, j) -> dot(k, l -> x.at(i, l), l -> w.at(j, l)) + (bias == null ? 0 : bias.at(j, 0));
        // Where the last steps are not fused, a 16-bit output is rounded twice.
        y.assertHolds(
            (i, j) -> OpsFixture.activated(activation, sums.at(i, j)),
            2 * error(output, 2 + 2 * Math.sqrt(k), k));
      }
    }
  }

  @Test
  void alignedLayersShareAPlanButNotABiasAndCanBeRecorded() {
    CudaArray x = scope.uninitialized(FLOAT16, 64 * 64);
    CudaArray w = scope.uninitialized(FLOAT16, 64 * 64);
    CudaArray hidden = scope.zeros(FLOAT16, 64 * 64);
    CudaArray y = scope.zeros(FLOAT16, 64 * 64);
    CudaArray biases = scope.uninitialized(FLOAT16, 256);
    x.fill(2);
    w.fill(1 / 64.0);
    biases.fill(1);
    biases.slice(128, 64).fill(10);
    try (CudaGraph graph =
        CudaGraph.record(
            stream -> {
              var on = new CudaBlas(stream);
              on.linear(
                  x.matrix(64, 64),
                  w.matrix(64, 64),
                  biases.vector().slice(0, 64),
                  Activation.RELU,
                  hidden.matrix(64, 64));
              on.linear(
                  hidden.matrix(64, 64),
                  w.matrix(64, 64),
                  biases.vector().slice(128, 64),
                  Activation.RELU,
                  y.matrix(64, 64));
            })) {
      graph.replay();
      for (float value : y.toFloatArray()) {
        assertEquals(13, value);
      }
    }
  }

  @Test
  void aLayerTakesHeapArrays() {
    float[] y = new float[2];
    blas.linear(
        VectorView.ofHeap(new float[] {1, 2}).transpose(),
        MatrixView.ofHeap(new float[] {1, 1, -1, -1}, 2, 2, Layout.ROW_MAJOR),
        VectorView.ofHeap(new float[] {10, 1}),
        Activation.RELU,
        VectorView.ofHeap(y).transpose());
    assertArrayEquals(new float[] {13, 0}, y);
  }

  @Test
  void whatDoesNotFitIsRefused() {
    CudaArray halves = scope.zeros(FLOAT16, 12);
    MatrixView half = halves.slice(0, 4).matrix(2, 2);
    MatrixView bytes = scope.zeros(INT8, 4).matrix(2, 2);
    MatrixView ints = scope.zeros(INT32, 4).matrix(2, 2);
    MatrixView floats = scope.zeros(FLOAT32, 4).matrix(2, 2);
    MatrixBatch three = halves.matrices(3, 2, 2);
    MatrixBatch two = scope.zeros(FLOAT16, 8).matrices(2, 2, 2);
    var bad = IllegalArgumentException.class;
    assertRefused(bad, () -> blas.gemm(1, half, half, 0, ints), "FLOAT16", "INT32");
    assertRefused(bad, () -> blas.gemm(2, bytes, bytes, 0, ints), "0 or 1");
    assertRefused(bad, () -> blas.gemm(1, half, half, 0, half), "overlaps");
    assertRefused(bad, () -> halves.matrices(2, 2, 2), "12", "2 of 2x2");
    assertRefused(bad, () -> blas.gemmBatched(1, three, three, 0, two), "3 of", "2 of");
    assertRefused(bad, () -> blas.gemmBatched(1, two, two, 0, MatrixBatch.shared(half)), "shared");
    MatrixBatch last = MatrixBatch.shared(three.get(2));
    assertRefused(bad, () -> blas.gemmBatched(1, last, last, 0, three), "overlaps");
    assertRefused(
        bad,
        () -> blas.linear(half, half, half.row(0), Activation.NONE, floats),
        "bias is FLOAT16");
    assertRefused(
        bad,
        () -> blas.linear(half, halves.matrix(4, 3), null, Activation.NONE, floats),
        "weights are 4x3");
  }
}

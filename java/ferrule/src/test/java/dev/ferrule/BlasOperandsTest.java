package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT64;
import static dev.ferrule.Layout.COLUMN_MAJOR;
import static dev.ferrule.Layout.ROW_MAJOR;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Arrays;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Heap arrays, scalars and results on the device, and the storage of bands and triangles. */
class BlasOperandsTest extends DeviceFixture {
  @Test
  void heapArraysNeedNoDeviceCode() {
    float[] a = {1, 2, 3, 4, 5, 6};
    float[] c = new float[4];
    MatrixView matrix = MatrixView.ofHeap(a, 2, 3, ROW_MAJOR);
    blas.gemm(1, matrix, matrix.transpose(), 0, MatrixView.ofHeap(c, 2, 2, ROW_MAJOR));
    assertArrayEquals(new float[] {14, 32, 32, 77}, c);
    matrix.column(1).fill(0);
    VectorView.ofHeap(c).slice(1, 3).copyFrom(matrix.row(1).reversed());
    assertArrayEquals(new float[] {14, 6, 0, 4}, c);
    assertEquals(FLOAT32, matrix.type());
    assertEquals(runtime.cpu(), matrix.device());
  }

  @Test
  void heapViewsMayOverlapOnlyAsDeviceViewsMay() {
    float[] values = {1, 2, 3, 4};
    VectorView x = VectorView.ofHeap(values);
    MatrixView m = MatrixView.ofHeap(values, 2, 2, ROW_MAJOR);
    var bad = IllegalArgumentException.class;
    assertRefused(
        bad, () -> blas.swap(x.slice(0, 3), VectorView.ofHeap(values).slice(1, 3)), "overlaps");
    assertRefused(bad, () -> blas.linear(m, m, null, Activation.NONE, m), "overlaps");
    blas.swap(m.row(0), m.row(0));
    blas.swap(m.column(0), m.column(1));
    blas.axpy(1, x, x);
    assertArrayEquals(new float[] {4, 2, 8, 6}, values);
  }

  @Test
  void aScalarThatRoundsToZeroIsZero() {
    float[] y = {1};
    blas.axpy(1e-60, VectorView.ofHeap(new float[] {Float.NaN}), VectorView.ofHeap(y));
    assertEquals(1, y[0]);
  }

  @Test
  void aLayerWithNoInputsIsItsBias() {
    MatrixView none = scope.zeros(FLOAT32, 0).matrix(2, 0);
    CudaArray output = scope.zeros(FLOAT32, 4);
    blas.linear(
        none, none, VectorView.ofHeap(new float[] {5, -6}), Activation.RELU, output.matrix(2, 2));
    assertArrayEquals(new float[] {5, 0, 5, 0}, output.toFloatArray());
  }

  @Test
  void aHeapViewCannotBeRecorded() {
    VectorView x = VectorView.ofHeap(new double[3]);
    assertRefused(
        IllegalStateException.class,
        () -> CudaGraph.record(stream -> new CudaBlas(stream).scal(2, x)),
        "scal");
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  void resultsAndScalarsStayOnTheDeviceAndAreReadAtEachReplay(DataType type) {
    CudaArray x = scope.zeros(type, 2);
    CudaArray y = scope.zeros(type, 2);
    CudaArray square = scope.zeros(type, 4);
    CudaArray results = scope.zeros(type, 3);
    CudaArray index = scope.zeros(INT64, 1);
    VectorView dot = results.vector().slice(0, 1);
    VectorView norm = results.vector().slice(1, 1);
    VectorView sum = results.vector().slice(2, 1);
    Consumer<CudaStream> block =
        stream -> {
          var on = new CudaBlas(stream);
          on.dot(x.vector(), x.vector(), dot);
          on.nrm2(x.vector(), norm);
          on.asum(x.vector(), sum);
          on.iamax(x.vector(), index.vector());
          on.copy(x.vector(), y.vector());
          on.scal(norm, y.vector());
          on.axpy(sum, x.vector(), y.vector());
          square.fill(1, stream);
          on.gemm(norm, x.vector().asColumn(), x.vector().transpose(), sum, square.matrix(2, 2));
          on.gemv(norm, square.matrix(2, 2), x.vector(), sum, y.vector());
        };
    try (CudaGraph graph = CudaGraph.record(block)) {
      x.vector().castFrom(VectorView.ofHeap(new double[] {3, -4}));
      graph.replay();
      assertArrayEquals(new double[] {25, 5, 7}, doubles(results), 1e-5);
      assertArrayEquals(new long[] {1}, index.toLongArray());
      assertArrayEquals(new double[] {52, -53, -53, 87}, doubles(square), 1e-4);
      assertArrayEquals(new double[] {5 * 368 + 7 * 36, -5 * 507 - 7 * 48}, doubles(y), 1e-2);
      x.zero();
      graph.replay();
      assertArrayEquals(new double[4], doubles(square), 0);
      assertArrayEquals(new long[] {0}, index.toLongArray());
    }
  }

  private double[] doubles(CudaArray array) {
    return scope.add(array.cast(FLOAT64)).toDoubleArray();
  }

  @Test
  void rotationsZeroTheSecondElement() {
    assertEquals(new Rotation(5, 0.6, 0.8, 0.6), blas.rotg(4, 3));
    ModifiedRotation h = blas.rotmg(2, 3, 4, 5);
    double[] pair = {4, 5};
    blas.rotm(VectorView.ofHeap(pair).slice(0, 1), VectorView.ofHeap(pair).slice(1, 1), h);
    assertArrayEquals(new double[] {h.x1(), 0}, pair, 1e-14);
    assertEquals(2 * 16 + 3 * 25, h.d1() * h.x1() * h.x1(), 1e-12);
  }

  @Test
  void sdsdotSumsInDoublePrecision() {
    VectorView x = VectorView.ofHeap(new float[] {1e8f, 1, -1e8f});
    assertEquals(1.5f, blas.sdsdot(0.5f, x, VectorView.ofHeap(new float[] {1, 1, 1})));
  }

  @Test
  void theVendorIsTheDevices() {
    assertEquals(device.isGpu() ? Vendor.CUBLAS : Vendor.FERRULE, blas.vendor());
    assertEquals(device.isGpu() ? 1 : 0, blas.vendorId());
    assertEquals(device.isGpu(), blas.threadCount() == 0);
  }

  @Test
  void aMisfitOnTheRightNamesTheShapesAsTheyWereGiven() {
    MatrixView a = scope.zeros(FLOAT32, 4).matrix(2, 2);
    MatrixView b = scope.zeros(FLOAT32, 6).matrix(2, 3);
    MatrixView c = scope.zeros(FLOAT32, 6).matrix(2, 3);
    var bad = IllegalArgumentException.class;
    assertRefused(
        bad,
        () -> blas.symm(Side.RIGHT, Triangle.LOWER, 1, a, b, 0, c),
        "symm",
        "a is 2x2, b is 2x3, c is 2x3");
    assertRefused(
        bad,
        () -> blas.trmm(Side.RIGHT, Triangle.UPPER, Diagonal.UNIT, 1, a, b),
        "trmm",
        "a is 2x2, b is 2x3");
  }

  /** Smaller numbers reach the native library in one word, and larger ones each in its own. */
  @Test
  void viewsAreRightOnBothSidesOfElevenBitsAndOfAnOffsetOfNineteen() {
    double[] indices = new double[(1 << 19) + 5000];
    Arrays.setAll(indices, index -> index);
    CudaArray array = scope.upload(indices);
    for (long offset : new long[] {0, (1 << 19) - 1, 1 << 19}) {
      for (long n : new long[] {2047, 2048}) {
        for (Layout layout : Layout.values()) {
          MatrixView matrix = array.slice(offset, 2 * n).matrix(2, n, layout);
          double second = offset + (layout == ROW_MAJOR ? n : 1);
          double step = layout == ROW_MAJOR ? 1 : 2;
          assertEquals(n * second + step * n * (n - 1) / 2, blas.asum(matrix.row(1)));
          for (MatrixView source : new MatrixView[] {matrix, matrix.transpose()}) {
            CudaArray copy = scope.zeros(FLOAT64, 2 * n);
            copy.matrix(source.rows(), source.columns()).copyFrom(source);
            assertEquals(n * (2.0 * offset + 2 * n - 1), blas.asum(copy.vector()));
          }
        }
      }
    }
  }

  @Test
  void storageAndScalarsThatDoNotFitAreRefused() {
    MatrixView storage = scope.zeros(FLOAT32, 12).matrix(4, 3);
    VectorView x = scope.zeros(FLOAT32, 4).vector();
    var bad = IllegalArgumentException.class;
    assertRefused(bad, () -> storage.asBand(4, 4, 2, 1, ROW_MAJOR), "4x3", "2 below");
    assertRefused(bad, () -> storage.asBand(3, 3, 1, 1, COLUMN_MAJOR), "COLUMN_MAJOR");
    assertRefused(bad, () -> storage.asBand(4, 4, Long.MAX_VALUE, 1, ROW_MAJOR), "asBand");
    assertRefused(bad, () -> x.asPacked(Triangle.LOWER, ROW_MAJOR), "x 4");
    assertRefused(
        bad,
        () -> blas.tbsv(Diagonal.UNIT, storage.asBand(4, 4, 1, 1, ROW_MAJOR), x),
        "tbsv",
        "both sides");
    assertRefused(bad, () -> blas.trsv(Triangle.LOWER, Diagonal.UNIT, storage, x), "4x3");
    MatrixView square = scope.zeros(FLOAT32, 16).matrix(4, 4);
    assertRefused(
        bad, () -> blas.trsm(Side.RIGHT, Triangle.LOWER, Diagonal.UNIT, 1, square, storage), "4x3");
    assertRefused(bad, () -> blas.scal(storage.row(0), x), "one element", "not 3");
    assertRefused(bad, () -> blas.scal(x.slice(0, 1), x), "overlaps");
    assertRefused(bad, () -> blas.iamax(x, storage.row(0).slice(0, 1)), "result is FLOAT32");
    assertRefused(
        bad,
        () -> blas.ger(1, x, x.slice(0, 1), scope.zeros(FLOAT32, 4).vector().reversed().asColumn()),
        "reversed");
  }
}

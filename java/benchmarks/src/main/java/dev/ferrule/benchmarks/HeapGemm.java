package dev.ferrule.benchmarks;

import static dev.ferrule.Layout.ROW_MAJOR;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.benchmarks.Products.Shape;
import java.util.HashMap;
import java.util.Map;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** A product of square, row-major matrices from two heap arrays into a third. */
public class HeapGemm extends GpuBenchmark {
  /** The arrays of the last row, since making them takes longer than timing a side. */
  private static final Map<String, Object[]> LAST = new HashMap<>();

  @Param("256")
  int size;

  @Param("FLOAT32")
  DataType type;

  private final MatrixView[] views = new MatrixView[3];
  private final Staging[] stagings = new Staging[3];
  private Products products;

  @Setup
  public void allocate() {
    String key = type + " " + size;
    LAST.keySet().removeIf(other -> !other.equals(key));
    Object[] arrays = LAST.computeIfAbsent(key, row -> new Object[] {random(), random(), random()});
    products = new Products(this, type, Shape.of(String.valueOf(size)));
    for (int i = 0; i < 3; i++) {
      views[i] =
          arrays[i] instanceof float[] floats
              ? MatrixView.ofHeap(floats, size, size, ROW_MAJOR)
              : MatrixView.ofHeap((double[]) arrays[i], size, size, ROW_MAJOR);
      stagings[i] = new Staging(peer, arrays[i], products.theirs[i]);
    }
    peerNio();
    CudaArray theirs = takeOutput();
    ferrule();
    checkAgreement(takeOutput(), theirs, ROUNDING);
  }

  private Object random() {
    try (CudaArray array = Inputs.array(scope, type, (long) size * size)) {
      return type == DataType.FLOAT32 ? array.toFloatArray() : array.toDoubleArray();
    }
  }

  /** Moves the output to the device, and leaves zeros. */
  private CudaArray takeOutput() {
    CudaArray array = scope.uninitialized(type, (long) size * size);
    array.matrix(size, size).copyFrom(views[2]);
    views[2].copyFrom(scope.zeros(type, array.length()).matrix(size, size));
    return array;
  }

  @Benchmark
  public void ferrule() {
    blas.gemm(1, views[0], views[1], 0, views[2]);
  }

  @Benchmark
  public void peerPointer() {
    multiplyOnPeer(false);
  }

  @Benchmark
  public void peerNio() {
    multiplyOnPeer(true);
  }

  private void multiplyOnPeer(boolean nio) {
    stagings[0].upload(nio);
    stagings[1].upload(nio);
    products.queueOnPeer(1);
    stagings[2].download(nio);
  }
}

package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.cublasDgemm_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgemm_v2;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** {@code calls} products of square, row-major matrices on the device, and one wait. */
public class Gemm extends GpuBenchmark {
  @Param("16")
  int size;

  @Param("FLOAT32")
  DataType type;

  @Param("1")
  int calls;

  final MatrixView[] ours = new MatrixView[3];
  private Runnable peerProduct;

  @Setup
  public void allocate() {
    var theirs = new Pointer[3];
    for (int i = 0; i < 3; i++) {
      CudaArray array = Inputs.array(scope, type, (long) size * size);
      ours[i] = array.matrix(size, size);
      theirs[i] = peer.copyOf(array);
    }
    int n = size;
    if (type == DataType.FLOAT32) {
      FloatPointer[] p = {
        new FloatPointer(theirs[0]),
        new FloatPointer(theirs[1]),
        new FloatPointer(theirs[2]),
        new FloatPointer(1).put(1),
        new FloatPointer(1).put(0)
      };
      peerProduct =
          () ->
              Peer.check(
                  cublasSgemm_v2(
                      Peer.BLAS,
                      CUBLAS_OP_N,
                      CUBLAS_OP_N,
                      n,
                      n,
                      n,
                      p[3],
                      p[1],
                      n,
                      p[0],
                      n,
                      p[4],
                      p[2],
                      n));
    } else {
      DoublePointer[] p = {
        new DoublePointer(theirs[0]),
        new DoublePointer(theirs[1]),
        new DoublePointer(theirs[2]),
        new DoublePointer(1).put(1),
        new DoublePointer(1).put(0)
      };
      peerProduct =
          () ->
              Peer.check(
                  cublasDgemm_v2(
                      Peer.BLAS,
                      CUBLAS_OP_N,
                      CUBLAS_OP_N,
                      n,
                      n,
                      n,
                      p[3],
                      p[1],
                      n,
                      p[0],
                      n,
                      p[4],
                      p[2],
                      n));
    }
  }

  @Benchmark
  public void ferrule() {
    for (int i = 0; i < calls; i++) {
      blas.gemm(1, ours[0], ours[1], 0, ours[2]);
    }
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    queuePeerProducts();
    Peer.synchronize();
  }

  final void queuePeerProducts() {
    for (int i = 0; i < calls; i++) {
      peerProduct.run();
    }
  }
}

package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.cublasSgemmStridedBatched;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MatrixBatch;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/**
 * FP32 products of small, row-major matrices, in a batch far larger than the L2 cache, against
 * cuBLAS or against a plain copy that moves as many bytes.
 */
public class Batched extends GpuBenchmark {
  private static final int LENGTH = 64 << 20;

  @Param("4")
  int size;

  @Param("false")
  boolean againstCopy;

  private final MatrixBatch[] ours = new MatrixBatch[3];
  private Runnable theirs;

  @Setup
  public void allocate() {
    int n = size;
    int step = n * n;
    int count = LENGTH / step;
    CudaArray[] arrays = new CudaArray[3];
    for (int i = 0; i < 3; i++) {
      arrays[i] = Inputs.array(scope, DataType.FLOAT32, LENGTH);
      ours[i] = arrays[i].matrices(count, n, n);
    }
    if (againstCopy) {
      theirs = peer.copier(scope, 3 * arrays[0].bytes());
      return;
    }
    var a = new FloatPointer(peer.copyOf(arrays[0]));
    var b = new FloatPointer(peer.copyOf(arrays[1]));
    var c = new FloatPointer(peer.device(arrays[2].bytes()));
    int op = CUBLAS_OP_N;
    theirs =
        () -> {
          Peer.check(
              cublasSgemmStridedBatched(
                  Peer.BLAS, op, op, n, n, n, Peer.ONE, b, n, step, a, n, step, Peer.ZERO, c, n,
                  step, count));
          Peer.synchronize();
        };
    ferrule();
    peer();
    checkAgreement(arrays[2], c, ROUNDING);
  }

  @Benchmark
  public void ferrule() {
    blas.gemmBatched(1, ours[0], ours[1], 0, ours[2]);
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    theirs.run();
  }
}

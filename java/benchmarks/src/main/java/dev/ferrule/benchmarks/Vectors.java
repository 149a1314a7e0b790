package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.cublasSaxpy_v2;
import static org.bytedeco.cuda.global.cublas.cublasSdot_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgemv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSnrm2_v2;
import static org.bytedeco.cuda.global.cublas.cublasSscal_v2;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.VectorView;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** One FP32 routine of level 1 or 2 on the device, and the wait for it. */
public class Vectors extends GpuBenchmark {
  @Param("dot")
  String routine;

  @Param("1024")
  int size;

  private final FloatPointer minusOne = new FloatPointer(1).put(-1);
  private final FloatPointer zero = new FloatPointer(1).put(0);
  private final FloatPointer result = new FloatPointer(1);
  private MatrixView a;
  private VectorView x;
  private VectorView y;
  private FloatPointer peerA;
  private FloatPointer peerX;
  private FloatPointer peerY;

  @Setup
  public void allocate() {
    int side = routine.equals("gemv") ? size : 1;
    CudaArray matrix = Inputs.array(scope, DataType.FLOAT32, (long) side * side);
    CudaArray vector = Inputs.array(scope, DataType.FLOAT32, size);
    a = matrix.matrix(side, side);
    x = vector.vector();
    y = scope.copyOf(vector).vector();
    peerA = new FloatPointer(peer.copyOf(matrix));
    peerX = new FloatPointer(peer.copyOf(vector));
    peerY = new FloatPointer(peer.copyOf(vector));
  }

  @Benchmark
  public double ferrule() {
    switch (routine) {
      case "dot" -> {
        return blas.dot(x, y);
      }
      case "nrm2" -> {
        return blas.nrm2(x);
      }
      case "axpy" -> blas.axpy(-1, x, y);
      case "scal" -> blas.scal(-1, x);
      default -> blas.gemv(-1, a, x, 0, y);
    }
    stream.synchronize();
    return 0;
  }

  @Benchmark
  public double peer() {
    Peer.check(
        switch (routine) {
          case "dot" -> cublasSdot_v2(Peer.BLAS, size, peerX, 1, peerY, 1, result);
          case "nrm2" -> cublasSnrm2_v2(Peer.BLAS, size, peerX, 1, result);
          case "axpy" -> cublasSaxpy_v2(Peer.BLAS, size, minusOne, peerX, 1, peerY, 1);
          case "scal" -> cublasSscal_v2(Peer.BLAS, size, minusOne, peerX, 1);
          default ->
              cublasSgemv_v2(
                  Peer.BLAS,
                  CUBLAS_OP_T,
                  size,
                  size,
                  minusOne,
                  peerA,
                  size,
                  peerX,
                  1,
                  zero,
                  peerY,
                  1);
        });
    if (routine.equals("dot") || routine.equals("nrm2")) {
      return result.get();
    }
    Peer.synchronize();
    return 0;
  }
}

package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.cublasDgemm_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgemm_v2;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;

/** The same product of square, row-major matrices on the device, for each side. */
final class Products {
  private final MatrixView[] ours = new MatrixView[3];

  /** The three matrices, then alpha and beta. */
  private final FloatPointer[] f = {
    new FloatPointer(),
    new FloatPointer(),
    new FloatPointer(),
    new FloatPointer(1).put(1),
    new FloatPointer(1).put(0)
  };

  private final DoublePointer[] d = {
    new DoublePointer(),
    new DoublePointer(),
    new DoublePointer(),
    new DoublePointer(1).put(1),
    new DoublePointer(1).put(0)
  };
  private final boolean single;
  private final int n;

  Products(GpuBenchmark owner, DataType type, int size) {
    single = type == DataType.FLOAT32;
    n = size;
    for (int i = 0; i < 3; i++) {
      CudaArray array = Inputs.array(owner.scope, type, (long) n * n);
      ours[i] = array.matrix(n, n);
      f[i] = new FloatPointer(owner.peer.copyOf(array));
      d[i] = new DoublePointer(f[i]);
    }
  }

  void queue(CudaBlas blas, int calls) {
    for (int i = 0; i < calls; i++) {
      blas.gemm(1, ours[0], ours[1], 0, ours[2]);
    }
  }

  void queueOnPeer(int calls) {
    for (int i = 0; i < calls; i++) {
      Peer.check(
          single
              ? cublasSgemm_v2(
                  Peer.BLAS,
                  CUBLAS_OP_N,
                  CUBLAS_OP_N,
                  n,
                  n,
                  n,
                  f[3],
                  f[1],
                  n,
                  f[0],
                  n,
                  f[4],
                  f[2],
                  n)
              : cublasDgemm_v2(
                  Peer.BLAS,
                  CUBLAS_OP_N,
                  CUBLAS_OP_N,
                  n,
                  n,
                  n,
                  d[3],
                  d[1],
                  n,
                  d[0],
                  n,
                  d[4],
                  d[2],
                  n));
    }
  }
}

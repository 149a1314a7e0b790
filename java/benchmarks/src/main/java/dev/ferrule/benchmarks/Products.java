package dev.ferrule.benchmarks;

import static dev.ferrule.Layout.ROW_MAJOR;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.cublasDgemm_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgemm_v2;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.DataType;
import dev.ferrule.Layout;
import dev.ferrule.MatrixView;
import java.util.Arrays;
import java.util.function.IntSupplier;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.Pointer;

/** The same product of matrices on the device, for each side. */
final class Products {
  /** {@code c = a b + beta c}, where {@code a} is m by k and {@code b} is k by n. */
  record Shape(int m, int n, int k, Layout a, Layout b, Layout c, double beta) {
    /** Row-major with a beta of 0, from one size or from all three, as in {@code 30x50x11}. */
    static Shape of(String text) {
      int[] sizes = Arrays.stream(text.split("x", -1)).mapToInt(Integer::parseInt).toArray();
      int n = sizes[1 % sizes.length];
      return new Shape(sizes[0], n, sizes[2 % sizes.length], ROW_MAJOR, ROW_MAJOR, ROW_MAJOR, 0);
    }
  }

  /** The peer's three matrices. */
  final Pointer[] theirs;

  private final GpuBenchmark owner;
  private final CudaArray output;
  private final MatrixView[] ours;
  private final double beta;
  private final IntSupplier peerCall;

  Products(GpuBenchmark owner, DataType type, Shape shape) {
    this(
        owner,
        shape,
        Inputs.array(owner.scope, type, (long) shape.m * shape.k),
        Inputs.array(owner.scope, type, (long) shape.k * shape.n));
  }

  Products(GpuBenchmark owner, Shape shape, CudaArray a, CudaArray b) {
    this.owner = owner;
    beta = shape.beta;
    output = Inputs.array(owner.scope, a.type(), (long) shape.m * shape.n);
    ours =
        new MatrixView[] {
          a.matrix(shape.m, shape.k, shape.a),
          b.matrix(shape.k, shape.n, shape.b),
          output.matrix(shape.m, shape.n, shape.c)
        };
    theirs = new Pointer[] {owner.peer.copyOf(a), owner.peer.copyOf(b), owner.peer.copyOf(output)};
    peerCall = cublas(shape, a.type());
  }

  /** cuBLAS's output is column-major, so a row-major one comes from the transposed product. */
  private IntSupplier cublas(Shape shape, DataType type) {
    int first = shape.c == ROW_MAJOR ? 1 : 0;
    int second = 1 - first;
    int[] sizes = {shape.m, shape.n};
    int[] ops = {
      shape.a == shape.c ? CUBLAS_OP_N : CUBLAS_OP_T, shape.b == shape.c ? CUBLAS_OP_N : CUBLAS_OP_T
    };
    int[] strides = {
      shape.a == ROW_MAJOR ? shape.k : shape.m, shape.b == ROW_MAJOR ? shape.n : shape.k
    };
    int opA = ops[first];
    int opB = ops[second];
    int m = sizes[first];
    int n = sizes[second];
    int k = shape.k;
    int lda = strides[first];
    int ldb = strides[second];
    if (type == DataType.FLOAT32) {
      var a = new FloatPointer(theirs[first]);
      var b = new FloatPointer(theirs[second]);
      var c = new FloatPointer(theirs[2]);
      var one = new FloatPointer(1).put(1);
      var scale = new FloatPointer(1).put((float) beta);
      return () -> cublasSgemm_v2(Peer.BLAS, opA, opB, m, n, k, one, a, lda, b, ldb, scale, c, m);
    }
    var a = new DoublePointer(theirs[first]);
    var b = new DoublePointer(theirs[second]);
    var c = new DoublePointer(theirs[2]);
    var one = new DoublePointer(1).put(1);
    var scale = new DoublePointer(1).put(beta);
    return () -> cublasDgemm_v2(Peer.BLAS, opA, opB, m, n, k, one, a, lda, b, ldb, scale, c, m);
  }

  void queue(CudaBlas blas, int calls) {
    for (int i = 0; i < calls; i++) {
      blas.gemm(1, ours[0], ours[1], beta, ours[2]);
    }
  }

  void queueOnPeer(int calls) {
    for (int i = 0; i < calls; i++) {
      Peer.check(peerCall.getAsInt());
    }
  }

  /** Multiplies once on each side, and compares. */
  void checkAgreement() {
    queue(owner.blas, 1);
    queueOnPeer(1);
    owner.checkAgreement(output, theirs[2], GpuBenchmark.ROUNDING);
  }
}

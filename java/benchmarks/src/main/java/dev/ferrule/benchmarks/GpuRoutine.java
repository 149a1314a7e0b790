package dev.ferrule.benchmarks;

import static dev.ferrule.benchmarks.Peer.BLAS;
import static dev.ferrule.benchmarks.Routine.K;
import static org.bytedeco.cuda.global.cublas.CUBLAS_DIAG_NON_UNIT;
import static org.bytedeco.cuda.global.cublas.CUBLAS_FILL_MODE_LOWER;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.CUBLAS_SIDE_LEFT;
import static org.bytedeco.cuda.global.cublas.cublasIsamax_v2;
import static org.bytedeco.cuda.global.cublas.cublasSasum_v2;
import static org.bytedeco.cuda.global.cublas.cublasSaxpy_v2;
import static org.bytedeco.cuda.global.cublas.cublasScopy_v2;
import static org.bytedeco.cuda.global.cublas.cublasSdot_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgbmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSgemv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSger_v2;
import static org.bytedeco.cuda.global.cublas.cublasSnrm2_v2;
import static org.bytedeco.cuda.global.cublas.cublasSrot_v2;
import static org.bytedeco.cuda.global.cublas.cublasSrotm_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsbmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSscal_v2;
import static org.bytedeco.cuda.global.cublas.cublasSspmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSspr2_v2;
import static org.bytedeco.cuda.global.cublas.cublasSspr_v2;
import static org.bytedeco.cuda.global.cublas.cublasSswap_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsymm_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsymv_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsyr2_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsyr2k_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsyr_v2;
import static org.bytedeco.cuda.global.cublas.cublasSsyrk_v2;
import static org.bytedeco.cuda.global.cublas.cublasStbmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasStbsv_v2;
import static org.bytedeco.cuda.global.cublas.cublasStpmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasStpsv_v2;
import static org.bytedeco.cuda.global.cublas.cublasStrmm_v2;
import static org.bytedeco.cuda.global.cublas.cublasStrmv_v2;
import static org.bytedeco.cuda.global.cublas.cublasStrsm_v2;
import static org.bytedeco.cuda.global.cublas.cublasStrsv_v2;

import dev.ferrule.DataType;
import java.util.function.IntSupplier;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.IntPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** One FP32 routine and the wait for it, against cuBLAS. */
public class GpuRoutine extends GpuBenchmark {
  private static final int PLAIN = CUBLAS_OP_N;
  private static final int TRANSPOSED = CUBLAS_OP_T;
  private static final int LOWER = CUBLAS_FILL_MODE_LOWER;
  private static final int NON_UNIT = CUBLAS_DIAG_NON_UNIT;
  private static final int LEFT = CUBLAS_SIDE_LEFT;

  @Param("DOT")
  Routine routine;

  @Param("1024")
  int size;

  private Runnable ours;
  private IntSupplier theirs;
  private boolean needsWait;

  @Setup
  public void allocate() {
    Routine.Operands operands = routine.operands(scope, DataType.FLOAT32, size);
    ours = routine.call(blas, operands, size);
    theirs = cublas(operands, size);
    needsWait = !routine.returnsValue();
  }

  @Benchmark
  public void ferrule() {
    ours.run();
    if (needsWait) {
      stream.synchronize();
    }
  }

  @Benchmark
  public void peer() {
    Peer.check(theirs.getAsInt());
    if (needsWait) {
      Peer.synchronize();
    }
  }

  /** On the very memory that Ferrule uses, so that both have the same luck with the cache. */
  private IntSupplier cublas(Routine.Operands operands, int n) {
    var a = new FloatPointer(Inputs.pointerTo(operands.a()));
    var x = new FloatPointer(Inputs.pointerTo(operands.x()));
    var y = new FloatPointer(Inputs.pointerTo(operands.y()));
    var alpha = new FloatPointer(1).put(-1);
    var beta = new FloatPointer(1).put(0);
    var cos = new FloatPointer(1).put((float) Routine.COS);
    var sin = new FloatPointer(1).put((float) Routine.SIN);
    var rotation = new FloatPointer(-1, cos.get(), -sin.get(), sin.get(), cos.get());
    var result = new FloatPointer(1);
    var index = new IntPointer(1L);
    return switch (routine) {
      case COPY -> () -> cublasScopy_v2(BLAS, n, x, 1, y, 1);
      case SWAP -> () -> cublasSswap_v2(BLAS, n, x, 1, y, 1);
      case AXPY -> () -> cublasSaxpy_v2(BLAS, n, alpha, x, 1, y, 1);
      case SCAL -> () -> cublasSscal_v2(BLAS, n, alpha, x, 1);
      case DOT, DSDOT -> () -> cublasSdot_v2(BLAS, n, x, 1, y, 1, result);
      case NRM2 -> () -> cublasSnrm2_v2(BLAS, n, x, 1, result);
      case ASUM -> () -> cublasSasum_v2(BLAS, n, x, 1, result);
      case IAMAX -> () -> cublasIsamax_v2(BLAS, n, x, 1, index);
      case ROT -> () -> cublasSrot_v2(BLAS, n, x, 1, y, 1, cos, sin);
      case ROTM -> () -> cublasSrotm_v2(BLAS, n, x, 1, y, 1, rotation);
      case GEMV -> () -> cublasSgemv_v2(BLAS, PLAIN, n, n, alpha, a, n, x, 1, beta, y, 1);
      case GEMV_TRANSPOSED ->
          () -> cublasSgemv_v2(BLAS, TRANSPOSED, n, n, alpha, a, n, x, 1, beta, y, 1);
      case GBMV ->
          () -> cublasSgbmv_v2(BLAS, PLAIN, n, n, K / 2, K / 2, alpha, a, K + 1, x, 1, beta, y, 1);
      case SYMV -> () -> cublasSsymv_v2(BLAS, LOWER, n, alpha, a, n, x, 1, beta, y, 1);
      case SBMV -> () -> cublasSsbmv_v2(BLAS, LOWER, n, K, alpha, a, K + 1, x, 1, beta, y, 1);
      case SPMV -> () -> cublasSspmv_v2(BLAS, LOWER, n, alpha, a, x, 1, beta, y, 1);
      case TRMV -> () -> cublasStrmv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, a, n, x, 1);
      case TBMV -> () -> cublasStbmv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, K, a, K + 1, x, 1);
      case TPMV -> () -> cublasStpmv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, a, x, 1);
      case TRSV -> () -> cublasStrsv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, a, n, x, 1);
      case TBSV -> () -> cublasStbsv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, K, a, K + 1, x, 1);
      case TPSV -> () -> cublasStpsv_v2(BLAS, LOWER, PLAIN, NON_UNIT, n, a, x, 1);
      case GER -> () -> cublasSger_v2(BLAS, n, n, alpha, x, 1, y, 1, a, n);
      case SYR -> () -> cublasSsyr_v2(BLAS, LOWER, n, alpha, x, 1, a, n);
      case SPR -> () -> cublasSspr_v2(BLAS, LOWER, n, alpha, x, 1, a);
      case SYR2 -> () -> cublasSsyr2_v2(BLAS, LOWER, n, alpha, x, 1, y, 1, a, n);
      case SPR2 -> () -> cublasSspr2_v2(BLAS, LOWER, n, alpha, x, 1, y, 1, a);
      case SYMM -> () -> cublasSsymm_v2(BLAS, LEFT, LOWER, n, n, alpha, a, n, x, n, beta, y, n);
      case SYRK -> () -> cublasSsyrk_v2(BLAS, LOWER, PLAIN, n, n, alpha, a, n, beta, y, n);
      case SYR2K -> () -> cublasSsyr2k_v2(BLAS, LOWER, PLAIN, n, n, alpha, a, n, x, n, beta, y, n);
      case TRMM ->
          () -> cublasStrmm_v2(BLAS, LEFT, LOWER, PLAIN, NON_UNIT, n, n, alpha, a, n, x, n, x, n);
      case TRSM ->
          () -> cublasStrsm_v2(BLAS, LEFT, LOWER, PLAIN, NON_UNIT, n, n, alpha, a, n, x, n);
    };
  }
}

package dev.ferrule.benchmarks;

import static dev.ferrule.benchmarks.Routine.K;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasColMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasLeft;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasLower;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasNonUnit;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dasum;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_daxpy;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dcopy;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_ddot;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dgbmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dgemv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dger;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dnrm2;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_drot;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_drotm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsbmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dscal;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsdot;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dspmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dspr;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dspr2;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dswap;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsymm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsymv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyr;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyr2;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyr2k;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dsyrk;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtbmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtbsv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtpmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtpsv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtrmm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtrmv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtrsm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dtrsv;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_idamax;

import dev.ferrule.CudaBlas;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.DataType;
import dev.ferrule.MemoryScope;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** One FP64 routine against OpenBLAS, with every core open to each. */
@State(Scope.Benchmark)
public class CpuRoutine {
  private static final int COLUMNS = CblasColMajor;
  private static final int PLAIN = CblasNoTrans;
  private static final int TRANSPOSED = CblasTrans;
  private static final int LOWER = CblasLower;
  private static final int NON_UNIT = CblasNonUnit;
  private static final int LEFT = CblasLeft;

  @Param("DOT")
  Routine routine;

  @Param("1024")
  int size;

  private final CudaBlas blas = new CudaBlas(CudaRuntime.getInstance().cpu());
  private final MemoryScope scope = new CudaMemoryManager(blas.device()).newScope();
  private Runnable ours;
  private Runnable theirs;

  @Setup
  public void allocate() {
    Routine.Operands operands = routine.operands(scope, DataType.FLOAT64, size);
    ours = routine.call(blas, operands, size);
    theirs = openBlas(operands, size);
  }

  @Benchmark
  public void ferrule() {
    ours.run();
  }

  @Benchmark
  public void peer() {
    theirs.run();
  }

  @TearDown
  public void free() {
    scope.close();
  }

  private Runnable openBlas(Routine.Operands operands, int n) {
    var a = new DoublePointer(Inputs.pointerTo(operands.a()));
    var x = new DoublePointer(Inputs.pointerTo(operands.x()));
    var y = new DoublePointer(Inputs.pointerTo(operands.y()));
    var floatX = new FloatPointer(x);
    var floatY = new FloatPointer(y);
    var rotation = new DoublePointer(-1, Routine.COS, -Routine.SIN, Routine.SIN, Routine.COS);
    return switch (routine) {
      case COPY -> () -> cblas_dcopy(n, x, 1, y, 1);
      case SWAP -> () -> cblas_dswap(n, x, 1, y, 1);
      case AXPY -> () -> cblas_daxpy(n, -1, x, 1, y, 1);
      case SCAL -> () -> cblas_dscal(n, -1, x, 1);
      case DOT -> () -> cblas_ddot(n, x, 1, y, 1);
      case DSDOT -> () -> cblas_dsdot(n, floatX, 1, floatY, 1);
      case NRM2 -> () -> cblas_dnrm2(n, x, 1);
      case ASUM -> () -> cblas_dasum(n, x, 1);
      case IAMAX -> () -> cblas_idamax(n, x, 1);
      case ROT -> () -> cblas_drot(n, x, 1, y, 1, Routine.COS, Routine.SIN);
      case ROTM -> () -> cblas_drotm(n, x, 1, y, 1, rotation);
      case GEMV -> () -> cblas_dgemv(COLUMNS, PLAIN, n, n, -1, a, n, x, 1, 0, y, 1);
      case GEMV_TRANSPOSED -> () -> cblas_dgemv(COLUMNS, TRANSPOSED, n, n, -1, a, n, x, 1, 0, y, 1);
      case GBMV ->
          () -> cblas_dgbmv(COLUMNS, PLAIN, n, n, K / 2, K / 2, -1, a, K + 1, x, 1, 0, y, 1);
      case SYMV -> () -> cblas_dsymv(COLUMNS, LOWER, n, -1, a, n, x, 1, 0, y, 1);
      case SBMV -> () -> cblas_dsbmv(COLUMNS, LOWER, n, K, -1, a, K + 1, x, 1, 0, y, 1);
      case SPMV -> () -> cblas_dspmv(COLUMNS, LOWER, n, -1, a, x, 1, 0, y, 1);
      case TRMV -> () -> cblas_dtrmv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, a, n, x, 1);
      case TBMV -> () -> cblas_dtbmv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, K, a, K + 1, x, 1);
      case TPMV -> () -> cblas_dtpmv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, a, x, 1);
      case TRSV -> () -> cblas_dtrsv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, a, n, x, 1);
      case TBSV -> () -> cblas_dtbsv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, K, a, K + 1, x, 1);
      case TPSV -> () -> cblas_dtpsv(COLUMNS, LOWER, PLAIN, NON_UNIT, n, a, x, 1);
      case GER -> () -> cblas_dger(COLUMNS, n, n, -1, x, 1, y, 1, a, n);
      case SYR -> () -> cblas_dsyr(COLUMNS, LOWER, n, -1, x, 1, a, n);
      case SPR -> () -> cblas_dspr(COLUMNS, LOWER, n, -1, x, 1, a);
      case SYR2 -> () -> cblas_dsyr2(COLUMNS, LOWER, n, -1, x, 1, y, 1, a, n);
      case SPR2 -> () -> cblas_dspr2(COLUMNS, LOWER, n, -1, x, 1, y, 1, a);
      case SYMM -> () -> cblas_dsymm(COLUMNS, LEFT, LOWER, n, n, -1, a, n, x, n, 0, y, n);
      case SYRK -> () -> cblas_dsyrk(COLUMNS, LOWER, PLAIN, n, n, -1, a, n, 0, y, n);
      case SYR2K -> () -> cblas_dsyr2k(COLUMNS, LOWER, PLAIN, n, n, -1, a, n, x, n, 0, y, n);
      case TRMM -> () -> cblas_dtrmm(COLUMNS, LEFT, LOWER, PLAIN, NON_UNIT, n, n, -1, a, n, x, n);
      case TRSM -> () -> cblas_dtrsm(COLUMNS, LEFT, LOWER, PLAIN, NON_UNIT, n, n, -1, a, n, x, n);
    };
  }
}

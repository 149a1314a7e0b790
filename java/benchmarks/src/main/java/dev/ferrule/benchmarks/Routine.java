package dev.ferrule.benchmarks;

import static dev.ferrule.Diagonal.NON_UNIT;
import static dev.ferrule.Layout.COLUMN_MAJOR;
import static dev.ferrule.Side.LEFT;
import static dev.ferrule.Triangle.LOWER;

import dev.ferrule.BandView;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import dev.ferrule.ModifiedRotation;
import dev.ferrule.PackedView;
import dev.ferrule.VectorView;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * The BLAS routines but gemm: their rows, their operands and Ferrule's side. Matrices are square
 * and column-major, triangles are the lower ones, alpha is -1 and beta is 0, so that repeating a
 * call makes no value grow more than linearly.
 */
public enum Routine {
  COPY(Form.VECTORS),
  SWAP(Form.VECTORS),
  AXPY(Form.VECTORS),
  SCAL(Form.VECTORS),
  DOT(Form.VECTORS),
  DSDOT(Form.VECTORS),
  NRM2(Form.VECTORS),
  ASUM(Form.VECTORS),
  IAMAX(Form.VECTORS),
  ROT(Form.VECTORS),
  ROTM(Form.VECTORS),
  GEMV(Form.FULL),
  GEMV_TRANSPOSED(Form.FULL),
  GBMV(Form.BAND),
  SYMV(Form.FULL),
  SBMV(Form.BAND),
  SPMV(Form.PACKED),
  TRMV(Form.FULL),
  TBMV(Form.BAND),
  TPMV(Form.PACKED),
  TRSV(Form.FULL),
  TBSV(Form.BAND),
  TPSV(Form.PACKED),
  GER(Form.FULL),
  SYR(Form.FULL),
  SPR(Form.PACKED),
  SYR2(Form.FULL),
  SPR2(Form.PACKED),
  SYMM(Form.MATRICES),
  SYRK(Form.MATRICES),
  SYR2K(Form.MATRICES),
  TRMM(Form.MATRICES),
  TRSM(Form.MATRICES);

  /** The diagonals of a band beside the main one. A general band has half of them on each side. */
  static final int K = 32;

  static final double COS = 0.6;
  static final double SIN = 0.8;

  private enum Form {
    VECTORS(1024, 1 << 22, 1 << 24),
    FULL(64, 2048, 4096),
    BAND(64, 16384, 16384),
    PACKED(64, 2048, 4096),
    MATRICES(32, 1024, 4096);

    final int small;
    final int largeOnCpu;
    final int largeOnGpu;

    Form(int small, int largeOnCpu, int largeOnGpu) {
      this.small = small;
      this.largeOnCpu = largeOnCpu;
      this.largeOnGpu = largeOnGpu;
    }
  }

  /** The matrix, and two vectors or, at level 3, two more matrices. */
  record Operands(CudaArray a, CudaArray x, CudaArray y) {}

  private final Form form;

  Routine(Form form) {
    this.form = form;
  }

  static void addRows(List<Row> rows) {
    for (Routine routine : values()) {
      for (int n : new int[] {routine.form.small, routine.form.largeOnGpu}) {
        double target = routine.returnsValue() && n == routine.form.small ? 2.2 : 0.95;
        // cuBLAS has no dsdot.
        rows.add(
            routine == DSDOT
                ? routine.row("blas %s %d, against sdot", n, 0, GpuRoutine.class)
                : routine.row("blas %s %d", n, target, GpuRoutine.class));
      }
    }
    var foremost = EnumSet.of(GEMV, GEMV_TRANSPOSED, SYRK, TRSM, SYR, SPR, DOT, AXPY, SCAL);
    for (Routine routine : values()) {
      for (int n : new int[] {routine.form.small, routine.form.largeOnCpu}) {
        double target = foremost.contains(routine) ? 0.9 : 0.5;
        rows.add(routine.row("cpu blas %s %d", n, target, CpuRoutine.class));
      }
    }
  }

  private Row row(String format, int n, double target, Class<?> benchmark) {
    String name = String.format(format, name().toLowerCase(Locale.ROOT).replace('_', ' '), n);
    return new Row(name, target, benchmark, 1, Map.of("routine", name(), "size", n));
  }

  /** Whether the call hands a number to the host, and so waits by itself. */
  boolean returnsValue() {
    return EnumSet.of(DOT, DSDOT, NRM2, ASUM, IAMAX).contains(this);
  }

  Operands operands(MemoryScope scope, DataType precision, int n) {
    DataType type = this == DSDOT ? DataType.FLOAT32 : precision;
    int length = form == Form.MATRICES ? n * n : n;
    CudaArray a = scope.add(scope.upload(matrix(n)).cast(type));
    return new Operands(a, Inputs.array(scope, type, length), Inputs.array(scope, type, length));
  }

  /** A triangle is so near the identity that applying it over and over changes little. */
  private float[] matrix(int n) {
    float[] random =
        Inputs.floats(
            switch (form) {
              case VECTORS -> 1;
              case FULL, MATRICES -> n * n;
              case BAND -> (K + 1) * n;
              case PACKED -> n * (n + 1) / 2;
            });
    if (!EnumSet.of(TRMV, TBMV, TPMV, TRSV, TBSV, TPSV, TRMM, TRSM).contains(this)) {
      return random;
    }
    float[] values = new float[random.length];
    for (int i = 0; i < values.length; i++) {
      values[i] = random[i] * 1e-10f;
    }
    for (int column = 0, diagonal = 0; column < n; column++) {
      values[diagonal] = 1;
      diagonal += form == Form.BAND ? K + 1 : form == Form.PACKED ? n - column : n + 1;
    }
    return values;
  }

  /** Ferrule's call, with its views made beforehand as the peer's pointers are. */
  Runnable call(CudaBlas blas, Operands operands, int n) {
    VectorView x = operands.x.vector();
    VectorView y = operands.y.vector();
    return switch (form) {
      case VECTORS -> onVectors(blas, x, y);
      case FULL -> onFull(blas, operands.a.matrix(n, n, COLUMN_MAJOR), x, y);
      case BAND -> {
        int above = this == GBMV ? K / 2 : 0;
        MatrixView lines = operands.a.matrix(K + 1, n, COLUMN_MAJOR);
        yield onBand(blas, lines.asBand(n, n, K - above, above, COLUMN_MAJOR), x, y);
      }
      case PACKED -> onPacked(blas, operands.a.vector().asPacked(LOWER, COLUMN_MAJOR), x, y);
      case MATRICES ->
          onMatrices(
              blas,
              operands.a.matrix(n, n, COLUMN_MAJOR),
              operands.x.matrix(n, n, COLUMN_MAJOR),
              operands.y.matrix(n, n, COLUMN_MAJOR));
    };
  }

  private Runnable onVectors(CudaBlas blas, VectorView x, VectorView y) {
    var h = new ModifiedRotation(1, 1, 1, COS, -SIN, SIN, COS);
    return switch (this) {
      case COPY -> () -> blas.copy(x, y);
      case SWAP -> () -> blas.swap(x, y);
      case AXPY -> () -> blas.axpy(-1, x, y);
      case SCAL -> () -> blas.scal(-1, x);
      case DOT -> () -> blas.dot(x, y);
      case DSDOT -> () -> blas.dsdot(x, y);
      case NRM2 -> () -> blas.nrm2(x);
      case ASUM -> () -> blas.asum(x);
      case IAMAX -> () -> blas.iamax(x);
      case ROT -> () -> blas.rot(x, y, COS, SIN);
      case ROTM -> () -> blas.rotm(x, y, h);
      default -> throw new AssertionError(this);
    };
  }

  private Runnable onFull(CudaBlas blas, MatrixView a, VectorView x, VectorView y) {
    MatrixView transposed = a.transpose();
    return switch (this) {
      case GEMV -> () -> blas.gemv(-1, a, x, 0, y);
      case GEMV_TRANSPOSED -> () -> blas.gemv(-1, transposed, x, 0, y);
      case SYMV -> () -> blas.symv(LOWER, -1, a, x, 0, y);
      case TRMV -> () -> blas.trmv(LOWER, NON_UNIT, a, x);
      case TRSV -> () -> blas.trsv(LOWER, NON_UNIT, a, x);
      case GER -> () -> blas.ger(-1, x, y, a);
      case SYR -> () -> blas.syr(LOWER, -1, x, a);
      case SYR2 -> () -> blas.syr2(LOWER, -1, x, y, a);
      default -> throw new AssertionError(this);
    };
  }

  private Runnable onBand(CudaBlas blas, BandView a, VectorView x, VectorView y) {
    return switch (this) {
      case GBMV -> () -> blas.gbmv(-1, a, x, 0, y);
      case SBMV -> () -> blas.sbmv(-1, a, x, 0, y);
      case TBMV -> () -> blas.tbmv(NON_UNIT, a, x);
      case TBSV -> () -> blas.tbsv(NON_UNIT, a, x);
      default -> throw new AssertionError(this);
    };
  }

  private Runnable onPacked(CudaBlas blas, PackedView a, VectorView x, VectorView y) {
    return switch (this) {
      case SPMV -> () -> blas.spmv(-1, a, x, 0, y);
      case TPMV -> () -> blas.tpmv(NON_UNIT, a, x);
      case TPSV -> () -> blas.tpsv(NON_UNIT, a, x);
      case SPR -> () -> blas.spr(-1, x, a);
      case SPR2 -> () -> blas.spr2(-1, x, y, a);
      default -> throw new AssertionError(this);
    };
  }

  private Runnable onMatrices(CudaBlas blas, MatrixView a, MatrixView b, MatrixView c) {
    return switch (this) {
      case SYMM -> () -> blas.symm(LEFT, LOWER, -1, a, b, 0, c);
      case SYRK -> () -> blas.syrk(LOWER, -1, a, 0, c);
      case SYR2K -> () -> blas.syr2k(LOWER, -1, a, b, 0, c);
      case TRMM -> () -> blas.trmm(LEFT, LOWER, NON_UNIT, -1, a, b);
      case TRSM -> () -> blas.trsm(LEFT, LOWER, NON_UNIT, -1, a, b);
      default -> throw new AssertionError(this);
    };
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;

/** Large FLOAT32 products by default and in plain cuBLAS, measured against FLOAT64. */
abstract class SplitFixture extends GpuFixture {
  /** An element of a line, which is a row of a or a column of b. */
  interface Lines {
    double at(SplittableRandom random, int line, int k);
  }

  /** The worst error of an element over abs(a) abs(b), and the norm of the errors over the norm. */
  record Errors(double worst, double norm) {}

  record Comparison(boolean wasSplit, Errors ours, Errors plain) {}

  static final Lines NORMAL = (random, line, k) -> random.nextGaussian();

  final CudaBlas plain = blas.withPlainFp32();

  private ElementwiseKernel magnitude;
  private ElementwiseKernel quotient;

  @BeforeEach
  final void needsAHopper() {
    assumeTrue(device.properties().name().matches(".*H[12]00.*"), "only a Hopper splits products");
    magnitude = closing(kernels.elementwise("fabs(x)", "x"));
    quotient = closing(kernels.elementwise("x == 0 ? 0.0 : x != x ? 1.0 : fabs(x) / s", "x", "s"));
  }

  /** Line after line. */
  final float[] values(int lines, int depth, Lines source) {
    long seed = random.nextLong();
    float[] values = new float[lines * depth];
    IntStream.range(0, lines)
        .parallel()
        .forEach(
            line -> {
              var own = new SplittableRandom(seed + line);
              for (int k = 0; k < depth; k++) {
                values[line * depth + k] = (float) source.at(own, line, k);
              }
            });
    return values;
  }

  /** A matrix with a row for each line, in a random layout. */
  final MatrixView matrix(MemoryScope owner, int lines, int depth, Lines source) {
    MatrixView rows = owner.upload(values(lines, depth, source)).matrix(lines, depth);
    if (random.nextBoolean()) {
      return rows;
    }
    CudaArray array = owner.uninitialized(FLOAT32, (long) lines * depth);
    MatrixView columns = array.matrix(lines, depth, Layout.COLUMN_MAJOR);
    columns.copyFrom(rows);
    return columns;
  }

  final boolean isSplit(Runnable call) {
    long before = blas.splitStats().split();
    call.run();
    return blas.splitStats().split() > before;
  }

  final Comparison compare(int m, int n, int k, Lines rows, Lines columns) {
    try (MemoryScope work = memory.newScope()) {
      MatrixView a = matrix(work, m, k, rows);
      MatrixView b = matrix(work, n, k, columns).transpose();
      Oracle oracle = new Oracle(work, a, b);
      MatrixView c = work.uninitialized(FLOAT32, (long) m * n).matrix(m, n);
      c.fill(Double.NaN);
      boolean wasSplit = isSplit(() -> blas.gemm(1, a, b, 0, c));
      Errors ours = oracle.errorsOf(c);
      plain.gemm(1, a, b, 0, c);
      return new Comparison(wasSplit, ours, oracle.errorsOf(c));
    }
  }

  /** The product in FLOAT64, and that of the magnitudes. */
  final class Oracle {
    private final CudaArray exact;
    private final CudaArray bound;
    private final CudaArray errors;

    Oracle(MemoryScope owner, MatrixView a, MatrixView b) {
      exact = owner.uninitialized(FLOAT64, a.rows() * b.columns());
      bound = owner.uninitialized(FLOAT64, exact.length());
      errors = owner.uninitialized(FLOAT64, exact.length());
      MatrixView wideA = widened(owner, a);
      MatrixView wideB = widened(owner, b);
      blas.gemm(1, wideA, wideB, 0, exact.matrix(a.rows(), b.columns()));
      magnitude.apply(wideA, wideA);
      magnitude.apply(wideB, wideB);
      blas.gemm(1, wideA, wideB, 0, bound.matrix(a.rows(), b.columns()));
    }

    private static MatrixView widened(MemoryScope owner, MatrixView narrow) {
      CudaArray array = owner.uninitialized(FLOAT64, narrow.rows() * narrow.columns());
      MatrixView wide = array.matrix(narrow.rows(), narrow.columns());
      wide.castFrom(narrow);
      return wide;
    }

    Errors errorsOf(MatrixView c) {
      errors.matrix(c.rows(), c.columns()).castFrom(c);
      blas.axpy(-1, exact.vector(), errors.vector());
      double size = blas.nrm2(errors.vector());
      double norm = size == 0 ? 0 : size / blas.nrm2(exact.vector());
      quotient.apply(errors, errors, bound);
      return new Errors(errors.slice(blas.iamax(errors.vector()), 1).toDoubleArray()[0], norm);
    }
  }
}

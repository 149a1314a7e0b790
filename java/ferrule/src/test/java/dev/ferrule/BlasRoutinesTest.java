package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.PaddedMatrix.Values;
import java.util.function.Consumer;
import java.util.function.IntBinaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each routine against the oracle, with guard cells around it and NaN where it must not read. */
class BlasRoutinesTest extends BlasFixture {
  private record Band(BandView view, Values values) {}

  private record Packed(PackedView view, PaddedMatrix storage, IntBinaryOperator index) {
    double at(int row, int column) {
      return storage.at(index.applyAsInt(row, column), 0);
    }
  }

  private Band band(int rows, int columns, int below, int above, Values values) {
    boolean rowMajor = random.nextBoolean();
    Values inside =
        (i, j) -> i < 0 || j < 0 || i >= rows || j >= columns ? Double.NaN : values.at(i, j);
    int width = below + above + 1;
    PaddedMatrix storage =
        rowMajor
            ? matrix(rows, width, true, (i, k) -> inside.at(i, i + k - below))
            : matrix(width, columns, false, (k, j) -> inside.at(j + k - above, j));
    Values stored =
        (i, j) -> rowMajor ? storage.at(i, below + j - i) : storage.at(above + i - j, j);
    return new Band(
        storage.view.asBand(
            rows, columns, below, above, rowMajor ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR),
        (i, j) -> i - j > below || j - i > above ? 0 : stored.at(i, j));
  }

  private Band halfBand(int order, Values values) {
    int width = random.nextInt(Math.min(order, 70) + 2);
    return band(order, order, lower ? width : 0, lower ? 0 : width, values);
  }

  private Packed packed(int order, Values values) {
    boolean rowMajor = random.nextBoolean();
    int[][] index = new int[order][order];
    double[] elements = new double[order * (order + 1) / 2];
    for (int place = 0, next = 0; place < order * order; place++) {
      int i = rowMajor ? place / order : place % order;
      int j = rowMajor ? place % order : place / order;
      if (inTriangle(i, j)) {
        index[i][j] = next;
        elements[next++] = values.at(i, j);
      }
    }
    PaddedMatrix storage = matrix(elements.length, 1, false, (k, column) -> elements[k]);
    Layout layout = rowMajor ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR;
    return new Packed(
        storage.view.column(0).asPacked(triangle(), layout), storage, (i, j) -> index[i][j]);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 37, 70_001})
  void levelOne(int n) {
    repeat(
        n,
        () -> {
          var x = new Vector(n);
          var y = new Vector(n);
          double largest =
              IntStream.range(0, n).mapToDouble(i -> Math.abs(x.at(i))).max().orElse(0);
          assertEquals(
              IntStream.range(0, n)
                  .filter(i -> Math.abs(x.at(i)) == largest)
                  .findFirst()
                  .orElse(-1),
              blas.iamax(x.view));
          assertEquals(dot(n, i -> Math.abs(x.at(i)), i -> 1), blas.asum(x.view), 8 * tolerance(n));
          assertEquals(Math.sqrt(dot(n, x::at, x::at)), blas.nrm2(x.view), tolerance(n));
          assertEquals(dot(n, x::at, y::at), blas.dot(x.view, y.view), tolerance(n));
          assertEquals(dot(n, x::at, y::at), blas.dsdot(x.view, y.view), 0x1p-51 * (n + 4));
          blas.swap(x.view, y.view);
          x.assertHolds(y::at, 0);
          y.assertHolds(x::at, 0);
          blas.rot(x.view, y.view, 0.5, -0.75);
          x.assertHolds(i -> 0.5 * y.at(i) - 0.75 * x.at(i), 0);
          y.assertHolds(i -> 0.5 * x.at(i) + 0.75 * y.at(i), 0);
          var u = new Vector(n);
          var v = new Vector(n);
          blas.rotm(u.view, v.view, new ModifiedRotation(1, 1, 0, 0.5, 0.25, -1, 2));
          u.assertHolds(i -> 0.5 * u.at(i) - v.at(i), 0);
          v.assertHolds(i -> 0.25 * u.at(i) + 2 * v.at(i), 0);
          var w = new Vector(n);
          blas.copy(w.view, u.view);
          blas.scal(beta, u.view);
          blas.axpy(alpha, w.view, u.view);
          u.assertHolds(i -> (alpha + beta) * w.at(i), 0);
        });
  }

  private interface Product {
    void run(VectorView x, VectorView y);
  }

  private void assertMultiplies(int m, int n, Values a, Product product) {
    var x = new Vector(n, scaledBy(alpha));
    var y = new Vector(m, scaledBy(beta));
    product.run(x.view, y.view);
    y.assertHolds(i -> combine(dot(n, k -> a.at(i, k), x::at), y.at(i)), n);
  }

  @ParameterizedTest
  @CsvSource({"0, 3", "3, 0", "1, 1", "1, 9", "9, 1", "35, 18", "1100, 530"})
  void matrixTimesVector(int m, int n) {
    repeat(
        m,
        () -> {
          PaddedMatrix a = matrix(m, n, scaledBy(alpha));
          assertMultiplies(m, n, a::at, (x, y) -> blas.gemv(alpha, a.view, x, beta, y));
          Band b = band(m, n, random.nextInt(40), random.nextInt(5), scaledBy(alpha));
          assertMultiplies(m, n, b.values, (x, y) -> blas.gbmv(alpha, b.view, x, beta, y));
          assertMultiplies(
              n,
              m,
              (i, j) -> b.values.at(j, i),
              (x, y) -> blas.gbmv(alpha, b.view.transpose(), x, beta, y));
          PaddedMatrix full = matrix(m, m, half(alpha));
          assertMultiplies(
              m,
              m,
              symmetric(full::at),
              (x, y) -> blas.symv(triangle(), alpha, full.view, x, beta, y));
          Band half = halfBand(m, scaledBy(alpha));
          assertMultiplies(
              m, m, symmetric(half.values), (x, y) -> blas.sbmv(alpha, half.view, x, beta, y));
          Packed packed = packed(m, scaledBy(alpha));
          assertMultiplies(
              m,
              m,
              symmetric(packed::at),
              (x, y) -> blas.spmv(alpha, packed.view.transpose(), x, beta, y));
        });
  }

  private Values half(double factor) {
    return (i, j) -> inTriangle(i, j) ? scaledBy(factor).at(i, j) : Double.NaN;
  }

  private void assertTriangular(
      int n, Values stored, Consumer<VectorView> multiply, Consumer<VectorView> solve) {
    Values a = triangular(stored);
    var x = new Vector(n);
    multiply.accept(x.view);
    x.assertHolds(i -> dot(n, k -> a.at(i, k), x::at), n);
    var b = new Vector(n);
    solve.accept(b.view);
    double[] solution = solve(n, lower, a, b::at);
    b.assertHolds(i -> solution[i], n);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 2, 37, 1100})
  void triangleAndVector(int n) {
    repeat(
        n,
        () -> {
          PaddedMatrix a = matrix(n, n, solvable(n));
          assertTriangular(
              n,
              a::at,
              x -> blas.trmv(triangle(), diagonal(), a.view, x),
              x -> blas.trsv(triangle(), diagonal(), a.view, x));
          Band b = halfBand(n, solvable(n));
          assertTriangular(
              n,
              b.values,
              x -> blas.tbmv(diagonal(), b.view, x),
              x -> blas.tbsv(diagonal(), b.view, x));
          Packed p = packed(n, solvable(n));
          assertTriangular(
              n,
              p::at,
              x -> blas.tpmv(diagonal(), p.view, x),
              x -> blas.tpsv(diagonal(), p.view, x));
        });
  }

  @ParameterizedTest
  @CsvSource({"0, 3", "1, 1", "1, 9", "9, 1", "35, 18", "1100, 530"})
  void rankOneAndTwoUpdates(int m, int n) {
    repeat(
        m,
        () -> {
          beta = 1;
          var x = new Vector(m, scaledBy(alpha));
          var y = new Vector(m, scaledBy(alpha));
          var z = new Vector(n, scaledBy(alpha));
          PaddedMatrix general = matrix(m, n, scaledBy(1));
          blas.ger(alpha, x.view, z.view, general.view);
          general.assertHolds((i, j) -> combine(x.at(i) * z.at(j), general.at(i, j)), tolerance(1));
          for (boolean two : new boolean[] {false, true}) {
            Values update =
                (i, j) -> two ? x.at(i) * y.at(j) + y.at(i) * x.at(j) : x.at(i) * x.at(j);
            PaddedMatrix a = matrix(m, m, scaledBy(1));
            Packed p = packed(m, scaledBy(1));
            if (two) {
              blas.syr2(triangle(), alpha, x.view, y.view, a.view);
              blas.spr2(alpha, x.view, y.view, p.view);
            } else {
              blas.syr(triangle(), alpha, x.view, a.view);
              blas.spr(alpha, x.view, p.view);
            }
            assertTriangleUpdated(a, update, 2);
            double[] expected = new double[p.storage.rows];
            for (int place = 0; place < m * m; place++) {
              int i = place / m;
              int j = place % m;
              if (inTriangle(i, j)) {
                expected[p.index.applyAsInt(i, j)] = combine(update.at(i, j), p.at(i, j));
              }
            }
            p.storage.assertHolds((k, column) -> expected[k], tolerance(2));
          }
        });
  }

  private void assertTriangleUpdated(PaddedMatrix c, Values product, int terms) {
    c.assertHolds(
        (i, j) -> inTriangle(i, j) ? combine(product.at(i, j), c.at(i, j)) : c.at(i, j),
        tolerance(terms));
  }

  @ParameterizedTest
  @CsvSource({"0, 3", "3, 0", "1, 1", "1, 9", "9, 1", "35, 18", "150, 131", "1030, 5", "7, 2100"})
  void symmetricProducts(int m, int n) {
    repeat(
        m + n,
        () -> {
          PaddedMatrix s = matrix(m, m, half(alpha));
          PaddedMatrix a = matrix(m, n, scaledBy(alpha));
          PaddedMatrix b = matrix(m, n, scaledBy(alpha));
          PaddedMatrix c = matrix(m, n, scaledBy(beta));
          Values full = symmetric(s::at);
          if (random.nextBoolean()) {
            blas.symm(Side.LEFT, triangle(), alpha, s.view, b.view, beta, c.view);
          } else {
            blas.symm(
                Side.RIGHT,
                triangle(),
                alpha,
                s.view,
                b.view.transpose(),
                beta,
                c.view.transpose());
          }
          c.assertHolds(
              (i, j) -> combine(dot(m, k -> full.at(i, k), k -> b.at(k, j)), c.at(i, j)),
              tolerance(m));
          PaddedMatrix gram = matrix(m, m, scaledBy(beta));
          // Its diagonal is a sum of squares, whose rounding errors grow with it.
          blas.syrk(triangle(), alpha, a.view, beta, gram.view);
          assertTriangleUpdated(gram, (i, j) -> dot(n, k -> a.at(i, k), k -> a.at(j, k)), 8 * n);
          PaddedMatrix both = matrix(m, m, scaledBy(beta));
          blas.syr2k(triangle(), alpha, a.view, b.view, beta, both.view);
          Values one = (i, j) -> dot(n, k -> a.at(i, k), k -> b.at(j, k));
          assertTriangleUpdated(both, (i, j) -> one.at(i, j) + one.at(j, i), 2 * n);
        });
  }

  @ParameterizedTest
  @CsvSource({"0, 3", "3, 0", "1, 1", "1, 9", "9, 1", "35, 18", "150, 131", "1030, 5", "7, 2100"})
  void triangleAndMatrix(int m, int n) {
    repeat(
        m + n,
        () -> {
          beta = 0;
          boolean left = random.nextBoolean();
          Side side = left ? Side.LEFT : Side.RIGHT;
          PaddedMatrix a = matrix(m, m, solvable(m));
          // On the right, the transposes are given, and so the transposed triangle acts on the
          // columns.
          Values acting = left ? triangular(a::at) : (i, j) -> triangular(a::at).at(j, i);
          PaddedMatrix b = matrix(m, n, scaledBy(alpha));
          blas.trmm(
              side, triangle(), diagonal(), alpha, a.view, left ? b.view : b.view.transpose());
          b.assertHolds(
              (i, j) -> combine(dot(m, k -> acting.at(i, k), k -> b.at(k, j)), 0), tolerance(m));
          PaddedMatrix x = matrix(m, n, scaledBy(alpha));
          blas.trsm(
              side, triangle(), diagonal(), alpha, a.view, left ? x.view : x.view.transpose());
          double[][] columns =
              IntStream.range(0, n)
                  .mapToObj(j -> solve(m, lower == left, acting, i -> x.at(i, j)))
                  .toArray(double[][]::new);
          x.assertHolds((i, j) -> combine(columns[j][i], 0), tolerance(m));
        });
  }
}

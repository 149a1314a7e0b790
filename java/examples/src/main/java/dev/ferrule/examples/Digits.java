package dev.ferrule.examples;

import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.examples.DigitImages.CLASSES;
import static dev.ferrule.examples.DigitImages.PIXELS;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaConstantHandler;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.Device;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import dev.ferrule.VectorView;
import java.util.Arrays;
import java.util.function.BiFunction;

/** Classifies handwritten digits in two ways, on the GPU if there is one. */
public final class Digits {
  // These three are thread-safe and cost nothing to make. With no argument they use the default
  // device.
  private final CudaMemoryManager memory = new CudaMemoryManager();
  private final CudaBlas blas = new CudaBlas();
  private final CudaConstantHandler constants = new CudaConstantHandler();

  /** Gives each image the label of the nearest known one, through one matrix product. */
  int[] nearestNeighbour(DigitImages known, DigitImages unknown) {
    // |u - k|^2 = |u|^2 - 2 u.k + |k|^2, so the nearest k has the greatest 2 u.k - |k|^2.
    double[] squares = new double[known.count()];
    Arrays.setAll(squares, i -> Arrays.stream(known.pixels[i]).map(p -> p * p).sum());
    double[][] scores = new double[unknown.count()][];
    Arrays.setAll(scores, i -> squares.clone());

    try (CudaArray u = memory.upload(unknown.pixels);
        CudaArray k = memory.upload(known.pixels);
        CudaArray s = memory.upload(scores)) {
      blas.gemm(
          2,
          u.matrix(unknown.count(), PIXELS),
          k.matrix(known.count(), PIXELS).transpose(),
          -1,
          s.matrix(unknown.count(), known.count()));
      s.copyTo(scores); // This waits for the product.
    }
    return Arrays.stream(scores).mapToInt(row -> known.labels[indexOfMax(row)]).toArray();
  }

  /** Solves (X'X + I) W = X'Y for targets Y of +1 and -1, and picks each image's best class. */
  int[] ridge(DigitImages known, DigitImages unknown) {
    double[][] targets = new double[known.count()][CLASSES];
    for (int i = 0; i < known.count(); i++) {
      Arrays.fill(targets[i], -1);
      targets[i][known.labels[i]] = 1;
    }
    double[] identity = new double[PIXELS * PIXELS];
    Arrays.setAll(identity, i -> i / PIXELS == i % PIXELS ? 1 : 0);

    // A scope closes all that is made through it.
    try (MemoryScope scope = memory.newScope()) {
      MatrixView x = scope.upload(known.pixels).matrix(known.count(), PIXELS);
      MatrixView y = scope.upload(targets).matrix(known.count(), CLASSES);
      // A constant is uploaded once, however often it is asked for. It is read-only, hence the
      // copy.
      MatrixView gram =
          scope.copyOf(constants.getConstantBuffer(identity, FLOAT64)).matrix(PIXELS, PIXELS);
      blas.gemm(1, x.transpose(), x, 1, gram);

      MatrixView right = scope.uninitialized(FLOAT64, PIXELS * CLASSES).matrix(PIXELS, CLASSES);
      MatrixView weights = scope.zeros(FLOAT64, PIXELS * CLASSES).matrix(PIXELS, CLASSES);
      blas.gemm(1, x.transpose(), y, 0, right);
      for (int digit = 0; digit < CLASSES; digit++) {
        conjugateGradients(gram, right.column(digit), weights.column(digit));
      }

      double[][] scores = new double[unknown.count()][CLASSES];
      MatrixView u = scope.upload(unknown.pixels).matrix(unknown.count(), PIXELS);
      CudaArray s = scope.uninitialized(FLOAT64, (long) unknown.count() * CLASSES);
      blas.gemm(1, u, weights, 0, s.matrix(unknown.count(), CLASSES));
      s.copyTo(scores);
      return Arrays.stream(scores).mapToInt(Digits::indexOfMax).toArray();
    }
  }

  /** Solves a x = b for a symmetric, positive definite a. It takes x as zero and uses up b. */
  private void conjugateGradients(MatrixView a, VectorView b, VectorView x) {
    try (MemoryScope scope = memory.newScope()) {
      VectorView residual = b;
      VectorView direction = scope.uninitialized(FLOAT64, b.length()).vector();
      VectorView product = scope.uninitialized(FLOAT64, b.length()).vector();
      direction.copyFrom(residual);
      double tolerance = 1e-8 * blas.nrm2(b);
      double error = blas.dot(residual, residual);
      for (int round = 0; round < 1000 && Math.sqrt(error) > tolerance; round++) {
        blas.gemv(1, a, direction, 0, product);
        double step = error / blas.dot(direction, product);
        blas.axpy(step, direction, x);
        blas.axpy(-step, product, residual);
        double previous = error;
        error = blas.dot(residual, residual);
        blas.scal(error / previous, direction);
        blas.axpy(1, residual, direction);
      }
    }
  }

  private static int indexOfMax(double[] values) {
    int best = 0;
    for (int i = 1; i < values.length; i++) {
      best = values[i] > values[best] ? i : best;
    }
    return best;
  }

  /** Prints the device, and each classifier's time and number correct. */
  public static void main(String[] arguments) {
    var digits = new Digits();
    Device device = digits.memory.device();
    device.warmUp();
    System.out.println("Device: " + device + " (" + device.name() + ")");
    report("Nearest neighbour", digits::nearestNeighbour);
    report("Ridge classifier", digits::ridge);
  }

  private static void report(String name, BiFunction<DigitImages, DigitImages, int[]> classifier) {
    DigitImages known = DigitImages.training();
    DigitImages unknown = DigitImages.heldOut();
    long start = System.nanoTime();
    int[] guesses = classifier.apply(known, unknown);
    double millis = (System.nanoTime() - start) / 1e6;
    System.out.printf(
        "%s: %d of %d correct, in %.1f ms%n",
        name, unknown.countCorrect(guesses), unknown.count(), millis);
  }
}

package dev.ferrule.benchmarks;

import dev.ferrule.DataType;
import dev.ferrule.Layout;
import dev.ferrule.benchmarks.Products.Shape;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;

/**
 * FP32 products of random shapes and layouts against cuBLAS, to find those that the thresholds
 * between Ferrule's paths serve badly. The sides take turns call by call, and each call is waited
 * for.
 */
final class Sweep extends GpuBenchmark {
  static final String NAME = "sweep of gemm FLOAT32 shapes";

  private static final long SEED = Long.getLong("ferrule.sweep.seed", 2027);
  private static final int SHAPES = Integer.getInteger("ferrule.sweep.shapes", 200);
  private static final int LISTED = Integer.getInteger("ferrule.sweep.listed", 10);
  private static final int LEAST = Integer.getInteger("ferrule.sweep.least", 1);
  private static final int MOST = Integer.getInteger("ferrule.sweep.most", 8192);

  /** The most that m n k may be, unless the least shape is near that. */
  private static final double MOST_WORK = Math.max(0x1p37, Math.pow(2.0 * LEAST, 3));

  private static final long NANOS_EACH = 40_000_000;
  private static final int FEWEST_CALLS = 7;

  private record Result(Shape shape, double ours, double theirs) {
    double ratio() {
      return theirs / ours;
    }
  }

  private Sweep() {}

  static void print() {
    // Only so that the JIT has compiled both sides.
    new Sweep().time(Shape.of("16"), 20 * NANOS_EACH);
    var random = new SplittableRandom(SEED);
    List<Result> results = new ArrayList<>();
    while (results.size() < SHAPES) {
      Shape shape =
          new Shape(
              size(random),
              size(random),
              size(random),
              layout(random),
              layout(random),
              layout(random),
              random.nextBoolean() ? 0 : 0.5);
      if ((double) shape.m() * shape.n() * shape.k() <= MOST_WORK) {
        results.add(new Sweep().time(shape, NANOS_EACH));
      }
    }
    results.sort(Comparator.comparingDouble(Result::ratio));
    System.out.printf(
        "%n%d shapes from %d to %d, seed %d: worst %.2fx, median %.2fx, best %.2fx, %d under"
            + " 0.95x%n",
        SHAPES,
        LEAST,
        MOST,
        SEED,
        results.get(0).ratio(),
        Table.median(results.stream().map(Result::ratio).toList()),
        results.get(SHAPES - 1).ratio(),
        results.stream().filter(result -> result.ratio() < 0.95).count());
    Table.printHeader("Worst m x n x k", "Layouts", "Beta", "Ferrule", "Peer", "Ratio");
    for (Result result : results.subList(0, Math.min(LISTED, SHAPES))) {
      Shape shape = result.shape;
      System.out.printf(
          "| %dx%dx%d | %.1s%.1s%.1s | %s | %s | %s | %.2fx |%n",
          shape.m(),
          shape.n(),
          shape.k(),
          shape.a(),
          shape.b(),
          shape.c(),
          shape.beta(),
          Table.format(result.ours),
          Table.format(result.theirs),
          result.ratio());
    }
  }

  private static int size(SplittableRandom random) {
    return (int) (LEAST * Math.pow((MOST + 1.0) / LEAST, random.nextDouble()));
  }

  private static Layout layout(SplittableRandom random) {
    return random.nextBoolean() ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR;
  }

  private Result time(Shape shape, long nanos) {
    var products = new Products(this, DataType.FLOAT32, shape);
    products.checkAgreement();
    List<Double> ours = new ArrayList<>();
    List<Double> theirs = new ArrayList<>();
    long first = System.nanoTime();
    while (ours.size() < FEWEST_CALLS || System.nanoTime() - first < nanos) {
      long start = System.nanoTime();
      products.queue(blas, 1);
      stream.synchronize();
      long middle = System.nanoTime();
      products.queueOnPeer(1);
      Peer.synchronize();
      theirs.add((double) (System.nanoTime() - middle));
      ours.add((double) (middle - start));
    }
    free();
    return new Result(shape, Table.median(ours), Table.median(theirs));
  }
}

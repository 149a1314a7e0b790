package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The contract under which FLOAT32 products are split by default. */
class SplitAccuracyTest extends SplitFixture {
  private static final int M = 1100;
  private static final int N = 1300;
  private static final int K = 1200;

  private static final Lines UNIFORM = (random, line, k) -> random.nextDouble();
  private static final Lines RELU = (random, line, k) -> Math.max(0, random.nextGaussian());

  private static boolean keepsTheContract(Comparison c) {
    return c.ours().worst() <= Math.max(2 * c.plain().worst(), 0x1p-21)
        && c.ours().norm() <= Math.max(2 * c.plain().norm(), 0x1p-21);
  }

  @ParameterizedTest
  @CsvSource({"1024,1024,1024", "3000,3100,256", "2048,2048,2048", "800,900,9000", "600,5000,784"})
  void ordinaryDenseDataIsSplitAndIsNoLessAccurateThanInCublas(int m, int n, int k) {
    Lines scaled = (random, line, at) -> Math.scalb(random.nextGaussian(), line % 81 - 40);
    Lines[][] pairs = {
      {NORMAL, NORMAL},
      {UNIFORM, UNIFORM},
      {RELU, NORMAL},
      {scaled, scaled},
      {(random, line, at) -> random.nextDouble(1, 2), UNIFORM},
      {(random, line, at) -> 0.1, (random, line, at) -> 0.7}
    };
    for (int index = 0; index < pairs.length; index++) {
      Comparison c = compare(m, n, k, pairs[index][0], pairs[index][1]);
      assertTrue(
          c.wasSplit()
              && c.ours().worst() <= c.plain().worst()
              && c.ours().norm() <= c.plain().norm(),
          "pair " + index + ": " + c);
    }
  }

  @Test
  void inputsOnWhichSplittingIsWorseKeepTheContract() {
    Lines logNormal = (random, line, k) -> Math.exp(2 * random.nextGaussian());
    List<Lines[]> pairs = new ArrayList<>();
    pairs.add(new Lines[] {NORMAL, (r, line, k) -> r.nextInt(100) == 0 ? r.nextGaussian() : 0});
    pairs.add(new Lines[] {(r, line, k) -> k == line ? 0.99 : r.nextDouble(1e-5), UNIFORM});
    pairs.add(new Lines[] {logNormal, logNormal});
    pairs.add(new Lines[] {RELU, RELU});
    // The lines are ordinary, but meet in one place only; or their terms cancel in pairs.
    pairs.add(
        new Lines[] {
          (r, line, k) -> k < K / 2 ? 0 : r.nextDouble(1, 1.01),
          (r, line, k) -> k > K / 2 ? 0 : r.nextDouble(1, 1.01)
        });
    pairs.add(
        new Lines[] {
          (r, line, k) -> r.nextDouble(1, 1.001),
          (r, line, k) -> r.nextDouble(1, 1.001) * (k % 2 - 0.5)
        });
    Lines fewAndAlike =
        (r, line, k) -> r.nextInt(5) > 0 ? 0 : Math.exp(line % 7 * 0.1 + 1e-4 * r.nextGaussian());
    pairs.add(new Lines[] {fewAndAlike, fewAndAlike});
    // FLOAT32 is exact here, and the whole result is in the product of the low halves.
    pairs.add(
        new Lines[] {
          (r, line, k) -> k % 32 == 5 ? 2049 : k % 32 == 26 ? 2048 : 0,
          (r, line, k) -> k % 32 == 5 ? 2049 : k % 32 == 26 ? -2050 : 0
        });
    for (int span : new int[] {14, 24, 60}) {
      pairs.add(
          new Lines[] {
            (r, line, k) -> Math.scalb(r.nextGaussian(), span - 2 * span * k / K),
            (r, line, k) -> Math.scalb(r.nextGaussian(), 2 * span * k / K - span)
          });
      pairs.add(
          new Lines[] {
            (r, line, k) -> Math.scalb(r.nextGaussian(), k % 2 * -span),
            (r, line, k) -> k % 2 * r.nextGaussian()
          });
    }
    for (int index = 0; index < pairs.size(); index++) {
      Comparison c = compare(M, N, K, pairs.get(index)[0], pairs.get(index)[1]);
      assertTrue(keepsTheContract(c), "pair " + index + ": " + c);
    }
  }

  private static Lines normalBut(double value) {
    return (random, line, k) -> line == 1001 && k == K - 1 ? value : random.nextGaussian();
  }

  private static Lines normalTimes(double factor) {
    return (random, line, k) -> factor * random.nextGaussian();
  }

  @Test
  void exactProductsAndTheEndsOfTheRangeHaveTheBitsOfCublas() {
    Lines integers = (random, line, k) -> random.nextInt(-100, 101);
    Map<String, Lines[]> pairs = new TreeMap<>();
    pairs.put("identity", new Lines[] {NORMAL, (r, line, k) -> line == k ? 1 : 0});
    pairs.put("permutation", new Lines[] {(r, line, k) -> line * 7 % K == k ? 1 : 0, NORMAL});
    pairs.put("diagonal", new Lines[] {NORMAL, (r, line, k) -> line == k ? r.nextDouble() : 0});
    pairs.put("one-hot", new Lines[] {(r, line, k) -> line % 3 == k ? 1 : 0, (r, line, k) -> 0.1});
    pairs.put("integers", new Lines[] {integers, integers});
    pairs.put(
        "wide integers", new Lines[] {(r, l, k) -> r.nextInt(9999), (r, l, k) -> r.nextInt(3) - 1});
    pairs.put("zeros", new Lines[] {normalTimes(0), NORMAL});
    pairs.put("infinity", new Lines[] {normalBut(Double.NEGATIVE_INFINITY), RELU});
    pairs.put("NaN", new Lines[] {NORMAL, normalBut(Double.NaN)});
    pairs.put("one subnormal", new Lines[] {NORMAL, normalBut(Float.MIN_VALUE)});
    pairs.put("subnormal inputs", new Lines[] {normalTimes(0x1p-135), normalTimes(0x1p100)});
    pairs.put("subnormal outputs", new Lines[] {normalTimes(0x1p-70), normalTimes(0x1p-70)});
    pairs.put("overflow", new Lines[] {normalTimes(0x1p61), normalTimes(0x1p61)});
    pairs.put("largest", new Lines[] {normalTimes(0x1p125), normalTimes(0x1p-60)});
    pairs.forEach(
        (name, pair) -> {
          try (MemoryScope work = memory.newScope()) {
            MatrixView a = matrix(work, M, K, pair[0]);
            MatrixView b = matrix(work, N, K, pair[1]).transpose();
            CudaArray c = work.uninitialized(DataType.FLOAT32, M * N);
            boolean wasSplit = isSplit(() -> blas.gemm(1, a, b, 0, c.matrix(M, N)));
            assertEquals(name.matches(".*integers|zeros"), wasSplit, name);
            float[] ours = c.toFloatArray();
            plain.gemm(1, a, b, 0, c.matrix(M, N));
            assertArrayEquals(c.toFloatArray(), ours, name);
          }
        });
  }

  /**
   * One input of the search.
   *
   * @param spread the standard deviation of the elements' logarithms
   * @param slope by how many powers of two the elements grow along a line
   * @param mask which elements are damped: none, at random, by parity, a start, an end, a triangle
   * @param damping what they are multiplied by
   * @param spike what the element at {@code place} is multiplied by, even if it would be damped
   * @param mirror 0, or the sign with which each run of a line nearly repeats the one before
   * @param run the length of those runs
   */
  private record Recipe(
      boolean signed,
      double spread,
      int slope,
      int mask,
      double share,
      double damping,
      int place,
      double spike,
      int mirror,
      int run) {
    static Recipe random(Random random, int depth) {
      return new Recipe(
          random.nextBoolean(),
          pick(random, 0, 1e-4, 0.01, 0.3, 0.3, 1, 1.5),
          (int) pick(random, 0, 0, 0, 0, 0, 4, -4, 12, -12, 40, -40),
          (int) pick(random, 0, 0, 0, 1, 1, 2, 3, 4, 5),
          pick(random, 0.02, 0.3, 0.49, 0.499, 0.5, 0.8, 0.95),
          pick(random, 0, 0, 0x1p-6, 0x1p-12, 0x1p-20, 0x1p-26, 0x1p-40),
          (int) pick(random, 0, depth / 2.0, depth - 17, depth - 1, depth - 1),
          pick(random, 0, 0, 0, 1, 1, 1, 4, 4, 16, 100),
          random.nextInt(3) == 0 ? 1 : 0,
          (int) pick(random, 1, 1, 2, 3, 8, 20, depth / 2.0));
    }

    /** Large where this is small, so that the terms are far smaller than the lines suggest. */
    Recipe opposite() {
      int other = new int[] {0, 1, 6, 4, 3, 5}[mask];
      return new Recipe(signed, spread, -slope, other, share, damping, place, spike, -mirror, run);
    }

    Lines lines(int depth) {
      return (random, line, k) -> {
        boolean repeats = mirror != 0 && k / run % 2 == 1;
        var source =
            mirror == 0 ? random : new SplittableRandom(line * 100_003L + k - (repeats ? run : 0));
        double value = Math.exp(spread * source.nextGaussian() + (line % 7) * 0.1);
        value *= signed && source.nextBoolean() ? -1 : 1;
        value *= repeats ? mirror * (1 + 1e-5 * random.nextGaussian()) : 1;
        boolean damped =
            switch (mask) {
              case 1 -> random.nextDouble() < share;
              case 2 -> k % 2 == 0;
              case 6 -> k % 2 == 1;
              case 3 -> k < share * depth;
              case 4 -> depth - k <= share * depth;
              case 5 -> k > line;
              default -> false;
            };
        return Math.scalb(value, slope * k / depth)
            * (k == place && spike != 0 ? spike : damped ? damping : 1);
      };
    }

    private static double pick(Random random, double... choices) {
      return choices[random.nextInt(choices.length)];
    }
  }

  /** {@code ferrule.search.cases} and {@code ferrule.search.seed} widen it. */
  @Test
  void aSearchOverScalesSparsityAndCancellationFindsNoInputThatBreaksTheContract() {
    random.setSeed(Long.getLong("ferrule.search.seed", 2027));
    int cases = Integer.getInteger("ferrule.search.cases", 150);
    List<String> breaches = new ArrayList<>();
    int split = 0;
    for (int round = 0; round < cases; round++) {
      int depth = random.nextBoolean() ? 1024 : 2 * random.nextInt(150, 400);
      int side = depth == 1024 ? 1024 : 2000;
      Recipe a = Recipe.random(random, depth);
      Recipe b = random.nextBoolean() ? a.opposite() : Recipe.random(random, depth);
      Comparison c = compare(side, side + 24, depth, a.lines(depth), b.lines(depth));
      split += c.wasSplit() ? 1 : 0;
      if (!keepsTheContract(c)) {
        breaches.add(depth + " " + a + " " + b + " " + c);
      }
    }
    System.out.println("The search split " + split + " of " + cases + " products.");
    assertEquals("", String.join("\n", breaches));
    assertTrue(split > cases / 10, "too few were split to show anything");
  }
}

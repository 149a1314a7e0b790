package dev.ferrule;

import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.DoubleBinaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class ElementwiseOpsTest extends OpsFixture {
  private interface OfViews {
    void run(View x, View y, View output);
  }

  private interface OfNumber {
    void run(View x, double y, View output);
  }

  private record Arithmetic(OfViews ofViews, OfNumber ofNumber, DoubleBinaryOperator exact) {}

  private final List<Arithmetic> all =
      List.of(
          new Arithmetic(ops::add, ops::add, (x, y) -> x + y),
          new Arithmetic(ops::subtract, ops::subtract, (x, y) -> x - y),
          new Arithmetic(ops::multiply, ops::multiply, (x, y) -> x * y),
          new Arithmetic(ops::divide, ops::divide, (x, y) -> x / y),
          new Arithmetic(ops::maximum, ops::maximum, Math::max),
          new Arithmetic(ops::minimum, ops::minimum, Math::min));

  @ParameterizedTest
  @CsvSource({"0,3", "1,1", "5,7", "1,300", "300,1", "33,64", "19,1029"})
  void arithmeticTakesAMatrixARowAColumnOrANumberInPlaceOrNot(int m, int n) {
    repeat(
        (long) m * n,
        () -> {
          for (Arithmetic arithmetic : all) {
            PaddedMatrix x = matrix(m, n);
            int form = random.nextInt(5);
            PaddedMatrix y =
                matrix(
                    type,
                    form % 2 == 0 ? m : 1,
                    form < 2 ? n : 1,
                    (i, j) -> random.nextInt(50) == 0 ? Double.NaN : random.nextDouble(0.5, 2));
            PaddedMatrix output = random.nextBoolean() ? x : output(m, n);
            if (form == 4) {
              arithmetic.ofNumber.run(x.view, -1.5, output.view);
            } else {
              arithmetic.ofViews.run(x.view, y.view, output.view);
            }
            assertClose(
                output,
                0,
                (i, j) ->
                    arithmetic.exact.applyAsDouble(
                        x.at(i, j), form == 4 ? -1.5 : y.at(i % y.rows, j % y.columns)));
          }
        });
  }

  @Test
  void typesMixAndVectorsMayRunBackwardsAndNumbersMayComeFirst() {
    CudaArray x = scope.add(scope.upload(new float[] {1, 2, 4}).cast(FLOAT16));
    double[] sums = {1e-12, 0, 0};
    ops.add(x.vector().reversed(), VectorView.ofHeap(sums), VectorView.ofHeap(sums));
    assertArrayEquals(new double[] {4 + 1e-12, 2, 1}, sums);
    ops.divide(2, x.vector(), x.vector());
    ops.subtract(3, x.vector(), x.vector());
    assertArrayEquals(new float[] {1, 2, 2.5f}, x.toFloatArray());
  }

  @Test
  void aLongArrayIsRightToItsLastElement() {
    float[] values = randomFloats(5_000_003);
    CudaArray x = scope.upload(values);
    ops.multiply(x.vector(), x.vector(), x.vector());
    for (int i = 0; i < values.length; i++) {
      values[i] *= values[i];
    }
    assertArrayEquals(values, x.toFloatArray());
  }

  @ParameterizedTest
  @EnumSource
  void anActivationAndItsGradientAreRight(Activation activation) {
    repeat(
        9999,
        () -> {
          PaddedMatrix x = matrix(9, 41);
          PaddedMatrix above = matrix(9, 41);
          PaddedMatrix output = output(9, 41);
          ops.activate(activation, x.view, output.view);
          assertClose(output, 1, (i, j) -> activated(activation, x.at(i, j)));
          ops.activationGradient(activation, x.view, above.view, above.view);
          PaddedMatrix.Values slope =
              (i, j) ->
                  (activated(activation, x.at(i, j) + 1e-6)
                          - activated(activation, x.at(i, j) - 1e-6))
                      / 2e-6;
          assertClose(above, type == FLOAT64 ? 1e7 : 4, (i, j) -> above.at(i, j) * slope.at(i, j));
        });
  }

  @ParameterizedTest
  @EnumSource(names = "NONE", mode = EnumSource.Mode.EXCLUDE)
  void farFromZeroAnActivationLevelsOffWithoutNan(Activation activation) {
    CudaArray x = scope.upload(new float[] {-1e30f, -200, 200, 1e30f});
    CudaArray y = scope.uninitialized(FLOAT32, 4);
    boolean bounded = activation == Activation.SIGMOID || activation == Activation.TANH;
    float low = activation == Activation.TANH ? -1 : 0;
    ops.activate(activation, x.vector(), y.vector());
    assertArrayEquals(
        new float[] {low, low, bounded ? 1 : 200, bounded ? 1 : 1e30f}, y.toFloatArray(), 1e-30f);
    y.fill(1);
    ops.activationGradient(activation, x.vector(), y.vector(), y.vector());
    assertArrayEquals(
        new float[] {0, 0, bounded ? 0 : 1, bounded ? 0 : 1}, y.toFloatArray(), 1e-30f);
  }

  @Test
  void uniformNumbersAreThoseOfSplittableRandomInEveryLayout() {
    double[] draws = new SplittableRandom(-7).doubles(13 * 300).toArray();
    repeat(
        9999,
        () -> {
          PaddedMatrix output = output(13, 300);
          ops.fillUniform(-7, -1, 3, output.view);
          assertClose(output, 1, (i, j) -> 4 * draws[i * 300 + j] - 1);
        });
    CudaArray columns = scope.uninitialized(FLOAT64, draws.length);
    ops.fillUniform(-7, 0, 1, columns.matrix(13, 300, Layout.COLUMN_MAJOR));
    assertEquals(draws[300], columns.toDoubleArray()[1]);
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT32", "FLOAT64"})
  void normalNumbersHaveTheirMomentsAndTailsAndAreTheCpus(DataType real) {
    CudaArray array = scope.uninitialized(real, 1_000_000);
    ops.fillNormal(1, 5, 2, array.vector());
    double[] values = scope.add(array.cast(FLOAT64)).toDoubleArray();
    assertEquals(5, Arrays.stream(values).average().orElseThrow(), 0.01);
    assertEquals(
        4, Arrays.stream(values).map(x -> (x - 5) * (x - 5)).average().orElseThrow(), 0.03);
    assertEquals(
        2700, (double) Arrays.stream(values).filter(x -> Math.abs(x - 5) > 6).count(), 250);
    double[] onCpu = new double[1000];
    new CudaOps(runtime.cpu()).fillNormal(1, 5, 2, VectorView.ofHeap(onCpu));
    assertArrayEquals(onCpu, Arrays.copyOf(values, 1000), real == FLOAT32 ? 1e-3 : 1e-12);
    ops.fillNormal(2, 5, 2, VectorView.ofHeap(onCpu));
    assertTrue(Math.abs(onCpu[0] - values[0]) > 1e-3);
  }

  @Test
  void aStepOfAdamIsRight() {
    var settings = new Adam(0.125, 0.8, 0.99, 1e-3, 0.5);
    repeat(
        999,
        () -> {
          PaddedMatrix w = matrix(7, 50);
          PaddedMatrix g = matrix(7, 50);
          DataType real = type == FLOAT64 ? FLOAT64 : FLOAT32;
          PaddedMatrix m = matrix(real, 7, 50, (i, j) -> random.nextDouble(-4, 4));
          PaddedMatrix v = matrix(real, 7, 50, (i, j) -> random.nextDouble(4));
          int step = random.nextInt(1, 30);
          ops.adam(settings, step, w.view, g.view, m.view, v.view);
          PaddedMatrix.Values mean = (i, j) -> 0.8 * m.at(i, j) + 0.2 * g.at(i, j);
          PaddedMatrix.Values square = (i, j) -> 0.99 * v.at(i, j) + 0.01 * Math.pow(g.at(i, j), 2);
          assertClose(m, 1, mean);
          assertClose(v, 1, square);
          assertClose(
              w,
              4,
              (i, j) ->
                  w.at(i, j) * (1 - 0.125 * 0.5)
                      - 0.125
                          * (mean.at(i, j) / (1 - Math.pow(0.8, step)))
                          / (Math.sqrt(square.at(i, j) / (1 - Math.pow(0.99, step))) + 1e-3));
        });
  }

  @Test
  void aGraphOfAdamCountsItsSteps() {
    MatrixView state = scope.zeros(FLOAT32, 3 * 100).matrix(3, 100);
    CudaArray gradient = scope.upload(randomFloats(100));
    VectorView step = scope.zeros(FLOAT32, 1).vector();
    try (CudaGraph graph =
        CudaGraph.record(
            stream -> {
              var on = new CudaOps(stream);
              on.add(step, 1, step);
              on.adam(
                  new Adam(0.1), step, state.row(0), gradient.vector(), state.row(1), state.row(2));
            })) {
      for (int i = 0; i < 5; i++) {
        graph.replay();
      }
    }
    // With a constant gradient, each step has the length of the learning rate.
    float[] weights = new float[100];
    VectorView.ofHeap(weights).copyFrom(state.row(0));
    float[] slopes = gradient.toFloatArray();
    for (int i = 0; i < 100; i++) {
      assertEquals(-0.5 * Math.signum(slopes[i]), weights[i], 1e-4);
    }
  }

  @Test
  void whatDoesNotFitIsRefusedBeforeAnythingIsWritten() {
    CudaArray array = scope.upload(new float[] {1, 2, 3, 4, 5, 6, 7, 8, 9});
    MatrixView x = array.matrix(3, 3);
    MatrixView other = scope.zeros(FLOAT32, 6).matrix(2, 3);
    Class<IllegalArgumentException> bad = IllegalArgumentException.class;
    assertRefused(bad, () -> ops.add(x, other, x), "add: the second input is 2x3", "3x3");
    assertRefused(bad, () -> ops.add(x, other.row(0), x), "transpose()", "asColumn()");
    assertRefused(bad, () -> ops.add(x, x.transpose(), x), "the output overlaps the second input");
    assertRefused(bad, () -> ops.add(x, x.row(0).transpose(), x), "overlaps");
    assertRefused(bad, () -> ops.fillUniform(1, 2, 1, x), "fillUniform", "2 and 1");
    assertRefused(bad, () -> ops.fillUniform(1, -3e38, 3e38, x), "-3e38 to 3e38", "FLOAT32");
    assertRefused(bad, () -> ops.fillNormal(1, 0, Double.NaN, x), "NaN");
    assertRefused(bad, () -> new Adam(0.1, 1, 0.9, 0, 0), "betas");
    var adam = new Adam(0.1);
    VectorView spare = other.row(0);
    assertRefused(bad, () -> ops.adam(adam, 0, x.row(0), spare, x.row(1), x.row(2)), "from 1");
    assertRefused(bad, () -> ops.adam(adam, 1, x.row(0), spare, x.row(1), x.row(1)), "overlaps");
    VectorView halves = scope.zeros(FLOAT16, 3).vector();
    assertRefused(
        bad,
        () -> ops.adam(adam, 1, x.row(0), spare, x.row(1), halves),
        "second moment is FLOAT16");
    VectorView integers = scope.zeros(INT32, 3).vector();
    Class<UnsupportedOperationException> unsupported = UnsupportedOperationException.class;
    assertRefused(unsupported, () -> ops.add(integers, 1, spare), "INT32");
    try (CudaArray constant = constants.getConstantBuffer(new float[3], FLOAT32)) {
      assertRefused(unsupported, () -> ops.add(spare, 1, constant.vector()), "read-only");
    }
    assertArrayEquals(new float[] {1, 2, 3, 4, 5, 6, 7, 8, 9}, array.toFloatArray());
    array.close();
    assertRefused(IllegalStateException.class, () -> ops.add(x, 1, x), "closed");
  }
}

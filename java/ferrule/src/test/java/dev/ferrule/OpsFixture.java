package dev.ferrule;

import static dev.ferrule.DataType.BFLOAT16;
import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;

import dev.ferrule.PaddedMatrix.Values;
import java.util.List;

/** Operands of every floating-point type, layout and alignment, on the device and on the heap. */
abstract class OpsFixture extends DeviceFixture {
  final CudaOps ops = new CudaOps();
  DataType type;

  private boolean uniform;
  private boolean rowMajor;

  /** In half of the rounds all operands are aligned and have one layout, as a GPU likes best. */
  final void repeat(long size, Runnable check) {
    for (int round = 0; round < (size < 5000 ? 24 : size < 1_000_000 ? 8 : 4); round++) {
      type = List.of(FLOAT32, FLOAT16, FLOAT64, BFLOAT16).get((round + round / 4) % 4);
      uniform = round % 4 < 2;
      rowMajor = round % 2 == 0;
      try (MemoryScope own = memory.newScope()) {
        operands = own;
        check.run();
      }
    }
  }

  private MemoryScope operands = scope;

  final PaddedMatrix matrix(DataType of, int rows, int columns, Values values) {
    boolean onHeap = !uniform && (of == FLOAT32 || of == FLOAT64) && random.nextInt(4) == 0;
    boolean layout = uniform ? rowMajor : random.nextBoolean();
    return new PaddedMatrix(
        onHeap ? null : operands, of, rows, columns, layout, uniform, random, values);
  }

  final PaddedMatrix matrix(int rows, int columns) {
    return matrix(type, rows, columns, (row, column) -> random.nextDouble(-4, 4));
  }

  final PaddedMatrix output(int rows, int columns) {
    return matrix(type, rows, columns, (row, column) -> Double.NaN);
  }

  final PaddedMatrix indices(int rows, int columns, Values values) {
    return matrix(random.nextBoolean() ? DataType.INT32 : DataType.INT64, rows, columns, values);
  }

  /** Allows a few rounding errors of the arithmetic on values of some size, and one of the type. */
  final void assertClose(PaddedMatrix actual, double size, Values expected) {
    double arithmetic = type == FLOAT64 ? 0x1p-48 : 0x1p-19;
    double stored = type == FLOAT16 ? 0x1p-11 : type == BFLOAT16 ? 0x1p-8 : 0;
    actual.assertHolds(
        expected, size * arithmetic + (type == FLOAT16 ? 0x1p-25 : 0), arithmetic + stored);
  }

  /** By Taylor's series, whose terms are all positive in this form. */
  private static double erf(double x) {
    double sum = 0;
    double term = x;
    for (int n = 1; n < 200 && Math.abs(x) < 6; n++) {
      sum += term;
      term *= 2 * x * x / (2 * n + 1);
    }
    return Math.abs(x) < 6 ? 2 / Math.sqrt(Math.PI) * Math.exp(-x * x) * sum : Math.signum(x);
  }

  static double activated(Activation activation, double x) {
    return switch (activation) {
      case NONE -> x;
      case RELU -> Math.max(x, 0);
      case GELU -> x / 2 * (1 + erf(x / Math.sqrt(2)));
      case GELU_TANH ->
          x / 2 * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (x + 0.044715 * x * x * x)));
      case SIGMOID -> 1 / (1 + Math.exp(-x));
      case TANH -> Math.tanh(x);
      case SILU -> x / (1 + Math.exp(-x));
    };
  }
}

package dev.ferrule.nd4j;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.nd4j.linalg.api.ops.OpContext;

/** {@code c = alpha * a * b + beta * c}, in one type. */
record Product(double alpha, Matrix a, Matrix b, double beta, Matrix c) {
  /** A product of 512 cubed. Below it, a CPU is done before the transfers would be. */
  private static final long LEAST_OPERATIONS = 1L << 28;

  /** Thinner products spend longer on the bus than they would on a CPU. */
  private static final long LEAST_OPERATIONS_PER_ELEMENT = 256;

  /** Reads the arguments of ND4J's {@code matmul}. Returns null unless they are such a product. */
  static @Nullable Product of(OpContext context) {
    if (context.getInputArrays().size() != 2 || context.getOutputArrays().size() != 1) {
      return null;
    }
    Matrix x = Matrix.of(context.getInputArray(0));
    Matrix y = Matrix.of(context.getInputArray(1));
    Matrix z = Matrix.of(context.getOutputArray(0));
    if (x == null
        || y == null
        || z == null
        || x.array().dataType() != z.array().dataType()
        || y.array().dataType() != z.array().dataType()) {
      return null;
    }
    List<Long> transposes = context.getIArguments();
    List<Double> scalars = context.getTArguments();
    return new Product(
        argument(scalars, 0, 1.0),
        x.transposedIf(argument(transposes, 0, 0L) != 0),
        y.transposedIf(argument(transposes, 1, 0L) != 0),
        argument(scalars, 1, 0.0),
        z.transposedIf(argument(transposes, 2, 0L) != 0));
  }

  private static <T> T argument(List<T> given, int index, T otherwise) {
    return index < given.size() ? given.get(index) : otherwise;
  }

  long operations() {
    return alpha == 0 ? 0 : 2 * a.length() * b.columns();
  }

  boolean repaysTransfers() {
    long elements = a.length() + b.length() + c.length();
    return operations() >= Math.max(LEAST_OPERATIONS, LEAST_OPERATIONS_PER_ELEMENT * elements);
  }
}

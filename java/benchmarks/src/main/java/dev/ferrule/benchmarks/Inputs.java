package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MemoryScope;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import org.bytedeco.javacpp.Pointer;

/** Random data. Zeros would let a GPU run cooler, and so faster, than real work does. */
final class Inputs {
  private static final Map<Integer, float[]> FLOATS = new HashMap<>();

  /** A prime, so that no two rows of a matrix are alike unless they are this many apart. */
  private static final int PERIOD = 1_000_003;

  private static final SplittableRandom RANDOM = new SplittableRandom(PERIOD);
  private static final float[] NORMAL = new float[2 * PERIOD];

  static {
    for (int i = 0; i < NORMAL.length; i++) {
      NORMAL[i] = (float) RANDOM.nextGaussian();
    }
  }

  private Inputs() {}

  /** Values from -0.5 to 0.5. Callers share the array, and keep it random. */
  static synchronized float[] floats(int length) {
    return FLOATS.computeIfAbsent(
        length,
        key -> {
          var random = new SplittableRandom(length);
          float[] values = new float[length];
          for (int i = 0; i < length; i++) {
            values[i] = random.nextFloat() - 0.5f;
          }
          return values;
        });
  }

  /** Values from -0.5 to 0.5, which differ from call to call. */
  static CudaArray array(MemoryScope scope, DataType type, long length) {
    return repeat(scope, type, length, floats(2 * PERIOD));
  }

  static CudaArray normal(MemoryScope scope, DataType type, long length) {
    return repeat(scope, type, length, NORMAL);
  }

  /** Uploads one period from somewhere in the values, and repeats it on the device. */
  private static synchronized CudaArray repeat(
      MemoryScope scope, DataType type, long length, float[] values) {
    CudaArray array = scope.uninitialized(type, length);
    try (CudaArray period = scope.uninitialized(DataType.FLOAT32, Math.min(length, PERIOD))) {
      period.copyFrom(values, RANDOM.nextInt(PERIOD));
      array.slice(0, period.length()).vector().castFrom(period.vector());
    }
    for (long done = PERIOD; done < length; done *= 2) {
      long more = Math.min(done, length - done);
      array.slice(done, more).copyFrom(array.slice(0, more));
    }
    return array;
  }

  static Pointer pointerTo(CudaArray array) {
    return new Pointer() {
      {
        address = array.rawAddress();
      }
    };
  }
}

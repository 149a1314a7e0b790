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

  static CudaArray array(MemoryScope scope, DataType type, long length) {
    try (CudaArray values = scope.upload(floats(Math.toIntExact(length)))) {
      return scope.add(values.cast(type));
    }
  }

  static Pointer pointerTo(CudaArray array) {
    return new Pointer() {
      {
        address = array.rawAddress();
      }
    };
  }
}

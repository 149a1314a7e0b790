package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaFiles;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.DataType;
import dev.ferrule.Tensor;
import dev.ferrule.Tensors;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Loads a language model's 4 GB of safetensors from the page cache. The peer is PyTorch. */
final class Loading {
  private static final int LAYERS = 41;
  private static final int WIDTH = 2048;
  private static final int KEYS = 512;
  private static final int HIDDEN = 5632;
  private static final int WORDS = 36_000;

  private Loading() {}

  /** Writes the file, and returns the median time until the device has every tensor. */
  static double nanos(Path folder) {
    Path file = folder.resolve("model.safetensors");
    write(file);
    return Table.median(Applications.times(() -> load(file)));
  }

  /** Writes 372 BFLOAT16 tensors of 4 KiB to 141 MiB, shaped as a Llama's are. */
  private static void write(Path file) {
    var memory = new CudaMemoryManager();
    var random = new Random(1);
    float[] values = new float[WORDS * WIDTH];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextFloat() - 0.5f;
    }
    try (CudaArray source = memory.upload(values, DataType.BFLOAT16)) {
      Map<String, Tensor> tensors = new HashMap<>();
      shapes()
          .forEach(
              (name, shape) -> {
                long length = Arrays.stream(shape).reduce(1, Math::multiplyExact);
                tensors.put(name + ".weight", Tensor.of(source.slice(0, length), shape));
              });
      new CudaFiles().writeSafetensors(file, tensors, Map.of("format", "pt"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void load(Path file) {
    try {
      Tensors model = new CudaFiles().readSafetensors(file);
      try (model) {
        CudaRuntime.getInstance().defaultDevice().synchronize();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Map<String, long[]> shapes() {
    Map<String, long[]> shapes = new HashMap<>();
    shapes.put("model.embed_tokens", new long[] {WORDS, WIDTH});
    shapes.put("model.norm", new long[] {WIDTH});
    shapes.put("lm_head", new long[] {WORDS, WIDTH});
    for (int index = 0; index < LAYERS; index++) {
      String layer = "model.layers." + index + ".";
      shapes.put(layer + "input_layernorm", new long[] {WIDTH});
      shapes.put(layer + "self_attn.q_proj", new long[] {WIDTH, WIDTH});
      shapes.put(layer + "self_attn.k_proj", new long[] {KEYS, WIDTH});
      shapes.put(layer + "self_attn.v_proj", new long[] {KEYS, WIDTH});
      shapes.put(layer + "self_attn.o_proj", new long[] {WIDTH, WIDTH});
      shapes.put(layer + "post_attention_layernorm", new long[] {WIDTH});
      shapes.put(layer + "mlp.gate_proj", new long[] {HIDDEN, WIDTH});
      shapes.put(layer + "mlp.up_proj", new long[] {HIDDEN, WIDTH});
      shapes.put(layer + "mlp.down_proj", new long[] {WIDTH, HIDDEN});
    }
    return shapes;
  }
}

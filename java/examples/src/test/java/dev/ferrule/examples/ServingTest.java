package dev.ferrule.examples;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.ferrule.CudaFiles;
import dev.ferrule.Tensor;
import dev.ferrule.Tensors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** PyTorch made both files, by {@code scripts/export_model.py}. */
class ServingTest {
  @TempDir Path folder;

  private Path resource(String name) throws IOException {
    try (var bytes = getClass().getResourceAsStream(name)) {
      return Files.write(folder.resolve(name), bytes.readAllBytes());
    }
  }

  @Test
  void threadsThatShareTheWeightsEachGetWhatPyTorchGives() throws IOException {
    double[][] images = DigitImages.heldOut().pixels;
    try (Tensors model = new CudaFiles().readSafetensors(resource("model.safetensors"));
        Tensor outputs = new CudaFiles().readNpy(resource("outputs.npy"))) {
      float[] expected = outputs.array().toFloatArray();
      IntStream.range(0, 4)
          .parallel()
          .forEach(
              thread -> {
                try (var serving = new Serving(model)) {
                  assertThrows(IllegalArgumentException.class, () -> serving.predict(new float[3]));
                  for (int i = 0; i < images.length; i++) {
                    float[] sample = new float[DigitImages.PIXELS];
                    for (int pixel = 0; pixel < sample.length; pixel++) {
                      sample[pixel] = (float) images[i][pixel];
                    }
                    float[] wanted = Arrays.copyOfRange(expected, 10 * i, 10 * i + 10);
                    assertArrayEquals(wanted, serving.predict(sample), 1e-5f);
                  }
                }
              });
    }
  }
}

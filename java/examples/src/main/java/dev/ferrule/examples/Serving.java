package dev.ferrule.examples;

import static dev.ferrule.DataType.FLOAT32;

import dev.ferrule.Activation;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaFiles;
import dev.ferrule.CudaGraph;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.CudaStream;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import dev.ferrule.PinnedBuffer;
import dev.ferrule.Tensors;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * Serves a PyTorch {@code Sequential} of FLOAT32 {@code Linear} layers with {@code ReLU} between
 * them. Each thread makes one of these, and all share the weights.
 */
public final class Serving implements AutoCloseable {
  private final CudaStream stream = CudaRuntime.getInstance().defaultDevice().newStream();
  private final MemoryScope scope = new CudaMemoryManager(stream).newScope();
  private final FloatBuffer request;
  private final FloatBuffer reply;
  private final CudaGraph graph;

  /** Records the model, whose layers are named 0, 2, 4 and so on, for one sample. */
  public Serving(Tensors model) {
    int last = model.names().size() - 2;
    PinnedBuffer in = scope.pinned(FLOAT32, model.get("0.weight").matrix().columns());
    PinnedBuffer out = scope.pinned(FLOAT32, model.get(last + ".weight").matrix().rows());
    request = in.window().asFloatBuffer();
    reply = out.window().asFloatBuffer();
    graph =
        CudaGraph.record(
            recording -> {
              CudaArray x = scope.uninitialized(FLOAT32, in.length());
              x.copyFrom(in, recording);
              for (int layer = 0; layer <= last; layer += 2) {
                MatrixView weights = model.get(layer + ".weight").matrix();
                CudaArray y = scope.uninitialized(FLOAT32, weights.rows());
                new CudaBlas(recording)
                    .linear(
                        x.matrix(1, x.length()),
                        weights,
                        model.get(layer + ".bias").vector(),
                        layer < last ? Activation.RELU : Activation.NONE,
                        y.matrix(1, y.length()));
                x = y;
              }
              x.copyTo(out, recording);
            });
  }

  /** Returns the model's output for one sample. */
  public float[] predict(float[] sample) {
    if (sample.length != request.capacity()) {
      throw new IllegalArgumentException(
          "the model takes " + request.capacity() + " values, not " + sample.length);
    }
    request.put(0, sample);
    graph.replay(stream);
    stream.synchronize();
    float[] output = new float[reply.capacity()];
    reply.get(0, output);
    return output;
  }

  @Override
  public void close() {
    graph.close();
    scope.close();
    stream.close();
  }

  /** Prints the output of a safetensors model for a sample in a NumPy file. */
  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 2) {
      System.err.println("Usage: Serving MODEL.safetensors SAMPLE.npy");
      System.exit(2);
    }
    var files = new CudaFiles();
    try (Tensors model = files.readSafetensors(Path.of(arguments[0]));
        var sample = files.readNpy(Path.of(arguments[1]));
        CudaArray values = sample.array().cast(FLOAT32);
        var serving = new Serving(model)) {
      System.out.println(Arrays.toString(serving.predict(values.toFloatArray())));
    }
  }
}

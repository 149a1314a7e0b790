package dev.ferrule.examples;

import static dev.ferrule.Activation.NONE;
import static dev.ferrule.Activation.RELU;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.examples.DigitImages.CLASSES;
import static dev.ferrule.examples.DigitImages.PIXELS;

import dev.ferrule.Adam;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaGraph;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaOps;
import dev.ferrule.CudaStream;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import dev.ferrule.VectorView;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** Trains a perceptron with ReLU by Adam, on mini-batches. A step is one graph. */
public final class Training implements AutoCloseable {
  private record Layer(MatrixView weights, VectorView bias) {}

  private final MemoryScope scope = new CudaMemoryManager().newScope();
  private final CudaOps ops = new CudaOps();
  private final List<Layer> layers;
  private final MatrixView inputs;
  private final VectorView labels;
  private final VectorView losses;
  private final CudaGraph step;

  /** Makes random weights for layers of these widths, from the input's to the number of classes. */
  public Training(int batch, Adam adam, int... widths) {
    // All the parameters are one array, so that one call updates them.
    long count = IntStream.range(1, widths.length).map(i -> widths[i] * (widths[i - 1] + 1)).sum();
    CudaArray parameters = scope.zeros(FLOAT32, count);
    CudaArray gradient = scope.zeros(FLOAT32, count);
    VectorView mean = scope.zeros(FLOAT32, count).vector();
    VectorView square = scope.zeros(FLOAT32, count).vector();
    VectorView number = scope.zeros(FLOAT32, 1).vector();
    layers = layersOf(parameters, widths);
    for (int i = 0; i < layers.size(); i++) {
      ops.fillNormal(i, 0, Math.sqrt(2.0 / widths[i]), layers.get(i).weights);
    }
    inputs = matrix(scope, batch, widths[0]);
    labels = scope.zeros(INT32, batch).vector();
    losses = scope.zeros(FLOAT32, batch).vector();
    step =
        CudaGraph.record(
            stream -> {
              backward(stream, forward(stream, scope, inputs), layersOf(gradient, widths));
              var recording = new CudaOps(stream);
              recording.add(number, 1, number);
              recording.adam(adam, number, parameters.vector(), gradient.vector(), mean, square);
            });
  }

  private static List<Layer> layersOf(CudaArray all, int[] widths) {
    List<Layer> layers = new ArrayList<>();
    for (int i = 1, at = 0; i < widths.length; at += widths[i] * (widths[i - 1] + 1), i++) {
      int size = widths[i] * widths[i - 1];
      MatrixView weights = all.slice(at, size).matrix(widths[i], widths[i - 1]);
      layers.add(new Layer(weights, all.slice(at + size, widths[i]).vector()));
    }
    return layers;
  }

  private static MatrixView matrix(MemoryScope owner, long rows, long columns) {
    return owner.uninitialized(FLOAT32, rows * columns).matrix(rows, columns);
  }

  /** Returns the input and each layer's output. */
  private List<MatrixView> forward(CudaStream stream, MemoryScope owner, MatrixView input) {
    List<MatrixView> values = new ArrayList<>(List.of(input));
    for (int i = 0; i < layers.size(); i++) {
      Layer layer = layers.get(i);
      values.add(matrix(owner, input.rows(), layer.weights.rows()));
      new CudaBlas(stream)
          .linear(
              values.get(i),
              layer.weights,
              layer.bias,
              i + 1 < layers.size() ? RELU : NONE,
              values.get(i + 1));
    }
    return values;
  }

  private void backward(CudaStream stream, List<MatrixView> values, List<Layer> gradients) {
    var blas = new CudaBlas(stream);
    var recording = new CudaOps(stream);
    MatrixView above = values.get(layers.size());
    recording.crossEntropy(above, labels, losses, above);
    for (int i = layers.size() - 1; i >= 0; i--) {
      MatrixView input = values.get(i);
      blas.gemm(1, above.transpose(), input, 0, gradients.get(i).weights);
      recording.sumOfEachColumn(above, gradients.get(i).bias);
      if (i > 0) {
        MatrixView below = matrix(scope, input.rows(), input.columns());
        blas.gemm(1, above, layers.get(i).weights, 0, below);
        recording.activationGradient(RELU, input, below, below);
        above = below;
      }
    }
  }

  /** Chooses the rows of the data for the next steps. */
  public void choose(MatrixView samples, VectorView classes, VectorView rows) {
    ops.gatherRows(samples, rows, inputs);
    ops.gatherRows(classes, rows, labels);
  }

  /** Queues one step. */
  public void step() {
    step.replay();
  }

  /** Returns the last step's mean loss. */
  public double loss() {
    return new CudaBlas().asum(losses) / (double) losses.length();
  }

  /** Returns each sample's most likely class. */
  public int[] classify(MatrixView samples) {
    try (MemoryScope work = new CudaMemoryManager().newScope()) {
      CudaArray classes = work.uninitialized(INT32, samples.rows());
      ops.argmax(forward(ops.stream(), work, samples).get(layers.size()), classes.vector());
      return classes.toIntArray();
    }
  }

  @Override
  public void close() {
    step.close();
    scope.close();
  }

  /** Learns from some images, and returns its guesses for others. */
  static int[] learn(DigitImages known, DigitImages unknown) {
    int batch = 64;
    int steps = 1500;
    try (var model =
        new Training(batch, new Adam(2e-3, 0.9, 0.999, 1e-8, 0.1), PIXELS, 256, 128, CLASSES)) {
      MatrixView samples = upload(model.scope, known);
      VectorView classes = model.scope.upload(known.labels).vector();
      CudaArray rows =
          model.scope.upload(new Random(1).ints((long) steps * batch, 0, known.count()).toArray());
      for (long step = 0; step < steps; step++) {
        model.choose(samples, classes, rows.slice(step * batch, batch).vector());
        model.step();
      }
      return model.classify(upload(model.scope, unknown));
    }
  }

  private static MatrixView upload(MemoryScope owner, DigitImages images) {
    return owner.add(owner.upload(images.pixels).cast(FLOAT32)).matrix(images.count(), PIXELS);
  }

  /** Learns the handwritten digits, and prints how many of the held-out ones it gets right. */
  public static void main(String[] arguments) {
    DigitImages unknown = DigitImages.heldOut();
    int correct = unknown.countCorrect(learn(DigitImages.training(), unknown));
    System.out.println(correct + " of " + unknown.count() + " correct");
  }
}

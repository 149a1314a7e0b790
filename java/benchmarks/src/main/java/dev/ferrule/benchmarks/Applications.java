package dev.ferrule.benchmarks;

import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;

import dev.ferrule.Adam;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaFiles;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaOps;
import dev.ferrule.MemoryScope;
import dev.ferrule.Tensor;
import dev.ferrule.Tensors;
import dev.ferrule.examples.Search;
import dev.ferrule.examples.Serving;
import dev.ferrule.examples.Training;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/** The example programs at full size, whose peer is PyTorch. Each call is timed by itself. */
final class Applications {
  private static final int[] WIDTHS = {784, 512, 256, 10};
  private static final long WARM_UP_NANOS = 500_000_000;
  private static final long NANOS = 500_000_000;

  /**
   * {@code nanos} times the work, and may keep files for PyTorch in the folder that it is given.
   */
  record Application(String name, double target, ToDoubleFunction<Path> nanos) {}

  static final List<Application> ALL =
      List.of(
          new Application("search 5000000x384, 1 query", 1.1, folder -> search(1)),
          new Application("search 5000000x384, 256 queries", 2, folder -> search(256)),
          new Application("serving, batch 1", 3, folder -> serve(folder, 1, 0.5)),
          new Application("serving on 32 threads, median", 0, folder -> serve(folder, 32, 0.5)),
          new Application(
              "serving on 32 threads, 99th percentile", 0, folder -> serve(folder, 32, 0.99)),
          new Application("training step, batch 256", 3, folder -> train()),
          new Application("load safetensors 4 GB", 2, Loading::nanos));

  private Applications() {}

  /** The times of calls after the JIT has had its turn. */
  static List<Double> times(Runnable call) {
    List<Double> times = new ArrayList<>();
    call.run();
    long first = System.nanoTime() + WARM_UP_NANOS;
    for (long start = System.nanoTime();
        times.size() < 5 || start < first + NANOS;
        start = System.nanoTime()) {
      call.run();
      if (start >= first) {
        times.add((double) (System.nanoTime() - start));
      }
    }
    return times;
  }

  private static double search(int count) {
    int rows = 5_000_000;
    int width = 384;
    float[] values = Inputs.floats(count * width);
    float[][] queries = new float[count][];
    Arrays.setAll(queries, i -> Arrays.copyOfRange(values, i * width, (i + 1) * width));
    try (CudaArray embeddings =
        new CudaMemoryManager().uninitialized(FLOAT16, (long) rows * width)) {
      new CudaOps().fillNormal(1, 0, 1, embeddings.vector());
      var search = new Search(embeddings.matrix(rows, width));
      return Table.median(times(() -> search.search(queries)));
    }
  }

  /** Each thread asks again as soon as it has its answer. */
  private static double serve(Path folder, int threads, double quantile) {
    float[] sample = Inputs.floats(WIDTHS[0]);
    try (Tensors model = model(folder.resolve("mlp.safetensors"))) {
      var clients =
          Stream.generate(
                  () ->
                      CompletableFuture.supplyAsync(
                          () -> {
                            try (var serving = new Serving(model)) {
                              return times(() -> serving.predict(sample));
                            }
                          },
                          task -> new Thread(task).start()))
              .limit(threads)
              .toList();
      List<Double> all =
          clients.stream().flatMap(client -> client.join().stream()).sorted().toList();
      return all.get((int) (quantile * all.size()));
    }
  }

  private static Tensors model(Path file) {
    try (MemoryScope scope = new CudaMemoryManager().newScope()) {
      Map<String, Tensor> tensors = new HashMap<>();
      for (int i = 0; i + 1 < WIDTHS.length; i++) {
        long outputs = WIDTHS[i + 1];
        CudaArray weights = Inputs.array(scope, FLOAT32, outputs * WIDTHS[i]);
        tensors.put(2 * i + ".weight", Tensor.of(weights, outputs, WIDTHS[i]));
        tensors.put(2 * i + ".bias", Tensor.of(Inputs.array(scope, FLOAT32, outputs), outputs));
      }
      new CudaFiles().writeSafetensors(file, tensors);
      return new CudaFiles().readSafetensors(file);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A step takes its rows from data on the device, and returns its loss. */
  private static double train() {
    int count = 60_000;
    try (MemoryScope scope = new CudaMemoryManager().newScope();
        var model = new Training(256, new Adam(1e-3), WIDTHS)) {
      var random = new Random(1);
      var samples = Inputs.array(scope, FLOAT32, (long) count * WIDTHS[0]).matrix(count, WIDTHS[0]);
      var classes = scope.upload(random.ints(count, 0, 10).toArray()).vector();
      var rows = scope.upload(random.ints(count, 0, count).toArray()).vector();
      return Table.median(
          times(
              () -> {
                model.choose(samples, classes, rows.slice(random.nextInt(count - 256), 256));
                model.step();
                if (!Double.isFinite(model.loss())) {
                  throw new IllegalStateException("The training has diverged.");
                }
              }));
    }
  }
}

package dev.ferrule.examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaFiles;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaOps;
import dev.ferrule.DataType;
import dev.ferrule.Tensor;
import dev.ferrule.examples.Search.Hit;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SearchTest {
  private static final int WIDTH = 24;

  private final Random random = new Random(2027);
  private final CudaMemoryManager memory = new CudaMemoryManager();

  /** Integers, so that every score is exact and some are equal. Their sums are beyond FLOAT16. */
  private float[][] integers(int rows) {
    float[][] values = new float[rows][WIDTH];
    for (float[] row : values) {
      for (int i = 0; i < WIDTH; i++) {
        row[i] = i == 0 ? 300 : random.nextInt(-5, 6);
      }
    }
    return values;
  }

  private static List<Hit> byBruteForce(float[][] embeddings, float[] query) {
    return IntStream.range(0, embeddings.length)
        .mapToObj(
            row ->
                new Hit(
                    row,
                    IntStream.range(0, WIDTH)
                        .map(i -> (int) (embeddings[row][i] * query[i]))
                        .sum()))
        .sorted(Comparator.comparingDouble(hit -> -hit.score()))
        .limit(10)
        .toList();
  }

  @Test
  void batchesChunksAndThreadsAllGiveTheExactBest(@TempDir Path folder) throws IOException {
    // The last chunk of a full batch has three rows.
    float[][] embeddings = integers(5 * 512 + 3);
    float[][] queries = integers(300);
    Path file = folder.resolve("embeddings.npy");
    try (CudaArray array =
        memory.uninitialized(DataType.FLOAT16, (long) embeddings.length * WIDTH)) {
      array.copyFrom(embeddings);
      new CudaFiles().writeNpy(file, Tensor.of(array, embeddings.length, WIDTH));
    }
    List<List<Hit>> expected =
        Arrays.stream(queries).map(query -> byBruteForce(embeddings, query)).toList();
    try (Tensor loaded = new CudaFiles().readNpy(file)) {
      assertEquals(expected, new Search(loaded.matrix()).search(queries));
      var search = new Search(loaded.matrix(), 256 * 512);
      assertEquals(expected, search.search(queries));
      assertThrows(IllegalArgumentException.class, () -> search.search(new float[1]));
      var answers =
          Arrays.stream(queries)
              .map(
                  query ->
                      CompletableFuture.supplyAsync(
                          () -> search.search(query), task -> new Thread(task).start()))
              .toList();
      assertEquals(expected, answers.stream().map(CompletableFuture::join).toList());
    }
  }

  @Test
  void tooFewEmbeddingsAndOtherTypesAreRefusedAtOnce() {
    try (CudaArray halves = memory.zeros(DataType.FLOAT16, 9 * WIDTH);
        CudaArray floats = memory.zeros(DataType.FLOAT32, 10 * WIDTH)) {
      assertThrows(IllegalArgumentException.class, () -> new Search(halves.matrix(9, WIDTH)));
      assertThrows(IllegalArgumentException.class, () -> new Search(floats.matrix(10, WIDTH)));
    }
  }

  @Test
  void millionsOfRowsAndAThousandQueriesTakeUnderAGibibyteMore() {
    assumeTrue(memory.device().isGpu(), "the CPU would take minutes");
    int rows = 5_000_000;
    try (CudaArray array = memory.uninitialized(DataType.FLOAT16, (long) rows * WIDTH)) {
      new CudaOps().fillNormal(1, 0, 1, array.vector());
      memory.trim();
      long before = memory.device().freeMemory();
      assertEquals(1000, new Search(array.matrix(rows, WIDTH)).search(integers(1000)).size());
      // The pools still hold all that the search took.
      long taken = before - memory.device().freeMemory();
      assertTrue(taken < 1 << 30, taken + " bytes");
    }
  }
}

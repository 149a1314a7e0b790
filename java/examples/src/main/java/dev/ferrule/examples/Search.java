package dev.ferrule.examples;

import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT32;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaFiles;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaOps;
import dev.ferrule.Layout;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import dev.ferrule.Tensor;
import dev.ferrule.VectorView;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;

/** Exact search for the ten rows of FLOAT16 embeddings that have the largest inner products. */
public final class Search {
  private static final int TOP = 10;
  private static final int BATCH = 256;

  /** A row's number and its FLOAT32 score. */
  public record Hit(long row, float score) {}

  private record Request(FloatBuffer query, CompletableFuture<List<Hit>> hits) {}

  private final CudaMemoryManager memory = new CudaMemoryManager();
  private final CudaBlas blas = new CudaBlas();
  private final CudaOps ops = new CudaOps();
  private final BlockingQueue<Request> waiting = new LinkedBlockingQueue<>();
  private final MatrixView embeddings;
  private final long mostScores;

  /** Searches ten or more embeddings, with 512 MiB of scores at a time. */
  public Search(MatrixView embeddings) {
    this(embeddings, 1 << 27);
  }

  Search(MatrixView embeddings, long mostScores) {
    if (embeddings.type() != FLOAT16 || embeddings.rows() < TOP) {
      throw new IllegalArgumentException("needs ten or more rows of FLOAT16, not " + embeddings);
    }
    this.embeddings = embeddings;
    this.mostScores = mostScores;
  }

  /** Answers one query, in a batch with those that other threads have asked meanwhile. */
  public List<Hit> search(float[] query) {
    if (query.length != embeddings.columns()) {
      throw new IllegalArgumentException("a query of " + query.length + " for " + embeddings);
    }
    var own = new Request(FloatBuffer.wrap(query), new CompletableFuture<>());
    waiting.add(own);
    synchronized (this) {
      while (!own.hits.isDone()) {
        List<Request> batch = new ArrayList<>();
        waiting.drainTo(batch, BATCH);
        try {
          var hits =
              search(batch.stream().map(r -> r.query.array()).toArray(float[][]::new)).iterator();
          batch.forEach(request -> request.hits.complete(hits.next()));
        } catch (RuntimeException | Error e) {
          // The thread of a request that is never answered would loop here for ever.
          batch.forEach(request -> request.hits.completeExceptionally(e));
        }
      }
    }
    return own.hits.join();
  }

  /** Answers any number of queries, which are rounded to FLOAT16. Each list is best first. */
  public synchronized List<List<Hit>> search(float[][] queries) {
    List<List<Hit>> hits = new ArrayList<>();
    for (int first = 0; first < queries.length; first += BATCH) {
      try (MemoryScope scope = memory.newScope()) {
        int end = Math.min(queries.length, first + BATCH);
        hits.addAll(searchBatch(scope, Arrays.copyOfRange(queries, first, end)));
      }
    }
    return hits;
  }

  /** Scores the embeddings a chunk at a time, and keeps only each chunk's best. */
  private List<List<Hit>> searchBatch(MemoryScope scope, float[][] queries) {
    int count = queries.length;
    long rows = embeddings.rows();
    long chunk = Math.min(rows + 127, mostScores / count) / 128 * 128;
    int width = (int) ((rows + chunk - 1) / chunk) * TOP;
    CudaArray input = scope.uninitialized(FLOAT16, count * embeddings.columns());
    input.copyFrom(queries);
    MatrixView scores = scope.uninitialized(FLOAT32, count * chunk).matrix(count, chunk);
    CudaArray best = scope.uninitialized(FLOAT32, (long) count * width);
    CudaArray places = scope.uninitialized(INT32, (long) count * width);
    int kept = 0;
    for (long first = 0; first < rows; first += chunk) {
      long size = Math.min(chunk, rows - first);
      int top = (int) Math.min(TOP, size);
      MatrixView part = scores.block(0, 0, count, size);
      MatrixView some = embeddings.block(first, 0, size, embeddings.columns());
      blas.gemm(1, input.matrix(count, embeddings.columns()), some.transpose(), 0, part);
      ops.topK(
          part,
          best.matrix(count, width).block(0, kept, count, top),
          places.matrix(count, width).block(0, kept, count, top));
      kept += top;
    }

    // Among the chunks' best, a column says which chunk a winner is from.
    CudaArray winners = scope.uninitialized(INT32, (long) count * TOP);
    float[] values = new float[count * TOP];
    ops.topK(
        best.matrix(count, width).block(0, 0, count, kept),
        MatrixView.ofHeap(values, count, TOP, Layout.ROW_MAJOR),
        winners.matrix(count, TOP));
    int[] columns = winners.toIntArray();
    int[] within = places.toIntArray();
    List<Hit> all = new ArrayList<>();
    for (int i = 0; i < columns.length; i++) {
      all.add(new Hit(columns[i] / TOP * chunk + within[i / TOP * width + columns[i]], values[i]));
    }
    return IntStream.range(0, count).mapToObj(i -> all.subList(i * TOP, (i + 1) * TOP)).toList();
  }

  /** Prints the best matches for the first row of a NumPy file of embeddings. */
  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 1) {
      System.err.println("Usage: Search EMBEDDINGS.npy");
      System.exit(2);
    }
    try (Tensor embeddings = new CudaFiles().readNpy(Path.of(arguments[0]))) {
      var search = new Search(embeddings.matrix());
      float[] query = new float[(int) embeddings.matrix().columns()];
      VectorView.ofHeap(query).castFrom(embeddings.matrix().row(0));
      search.search(query).forEach(System.out::println);
    }
  }
}

package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaFreeAsync;
import static org.bytedeco.cuda.global.cudart.cudaMallocAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemPoolAttrReservedMemCurrent;
import static org.bytedeco.cuda.global.cudart.cudaMemPoolGetAttribute;
import static org.bytedeco.cuda.global.cudart.cudaMemPoolTrimTo;
import static org.bytedeco.cuda.global.cudart.cudaMemsetAsync;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.DataType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.jspecify.annotations.Nullable;

/**
 * How much each allocator reserves for a server's trace: requests of changing batch sizes, some at
 * once, among long-lived weights that come and go. Each block is written when it is allocated, so
 * its free is pending for a while.
 *
 * @param model for each step of a request, a slot and the bytes a row that replace it; 0 empties it
 */
@SuppressWarnings("ArrayRecordComponent") // Traces are never compared or changed.
record Traces(String name, int[][] model, int mostRows, int atOnce, int weights) {
  private static final int[][] PERCEPTRON = {
    {0, 9000}, {1, 70000}, {0, 25000}, {1, 0}, {1, 90000}, {0, 1000}
  };
  private static final int[][] TRANSFORMER = {
    {0, 12288},
    {1, 36864},
    {2, 49152},
    {3, 12288},
    {1, 0},
    {2, 0},
    {0, 0},
    {1, 49152},
    {0, 12288},
    {1, 0},
    {3, 0}
  };

  static final List<Traces> ALL =
      List.of(
          new Traces("trace perceptron, 1 request", PERCEPTRON, 4096, 1, 20),
          new Traces("trace transformer, 1 request", TRANSFORMER, 8192, 1, 150),
          new Traces("trace transformer, 8 requests", TRANSFORMER, 4096, 8, 100));

  /** An allocator: it returns how to free each block. */
  private record Side(
      LongFunction<Runnable> allocate, Runnable synchronize, LongSupplier reserved) {}

  private record Block(long bytes, Runnable free) {}

  private static final class Request {
    final @Nullable Block[] slots = new Block[4];
    final long rows;
    int step;

    Request(long rows) {
      this.rows = rows;
    }
  }

  /** Returns the row of the table. */
  String compare() {
    var memory = new CudaMemoryManager(CudaRuntime.getInstance().gpu(0));
    memory.trim();
    LongFunction<Runnable> ours =
        bytes -> {
          CudaArray array = memory.zeros(DataType.INT8, bytes);
          return array::close;
        };
    Peer.synchronize();
    Peer.check(cudaMemPoolTrimTo(Peer.POOL, 0));
    LongFunction<Runnable> theirs =
        bytes -> {
          var pointer = new Pointer();
          Peer.check(cudaMallocAsync(pointer, bytes, Peer.STREAM));
          Peer.check(cudaMemsetAsync(pointer, 0, bytes, Peer.STREAM));
          return () -> Peer.check(cudaFreeAsync(pointer, Peer.STREAM));
        };
    var figure = new LongPointer(1);
    LongSupplier peerReserved =
        () -> {
          Peer.check(cudaMemPoolGetAttribute(Peer.POOL, cudaMemPoolAttrReservedMemCurrent, figure));
          return figure.get();
        };
    var us =
        new Run(new Side(ours, memory.stream()::synchronize, () -> memory.stats().reservedBytes()));
    var them = new Run(new Side(theirs, Peer::synchronize, peerReserved));
    String ourRun = us.run(this);
    long peak = us.peakLive >> 20;
    return "| %s | %d MiB | %d MiB | %s | %s |"
        .formatted(name, peak, peak * 115 / 100 + 32, ourRun, them.run(this));
  }

  private static final class Run {
    private final Side side;
    private long live;
    private long peakLive;
    private long peakReserved;

    Run(Side side) {
      this.side = side;
    }

    private Block allocate(long bytes) {
      var block = new Block(bytes, side.allocate.apply(bytes));
      live += bytes;
      peakLive = Math.max(peakLive, live);
      peakReserved = Math.max(peakReserved, side.reserved.getAsLong());
      return block;
    }

    private void free(@Nullable Block block) {
      if (block != null) {
        block.free.run();
        live -= block.bytes;
      }
    }

    String run(Traces trace) {
      var random = new Random(7);
      var loaded = new ArrayDeque<Block>();
      List<Request> active = new ArrayList<>();
      long start = System.nanoTime();
      for (int step = 0; step < 10_000 || !active.isEmpty(); step++) {
        if (loaded.size() < trace.weights / 2 || random.nextInt(100) == 0) {
          loaded.add(allocate((long) Math.pow(2, random.nextDouble(12, 25))));
          free(loaded.size() > trace.weights ? loaded.remove() : null);
        }
        while (step < 10_000 && active.size() < trace.atOnce) {
          active.add(new Request(1L + random.nextInt(trace.mostRows)));
        }
        Request request = active.get(random.nextInt(active.size()));
        if (request.step == trace.model.length) {
          side.synchronize.run();
          for (Block block : request.slots) {
            free(block);
          }
          active.remove(request);
        } else {
          int[] next = trace.model[request.step++];
          Block old = request.slots[next[0]];
          request.slots[next[0]] = next[1] == 0 ? null : allocate(request.rows * next[1]);
          free(old);
        }
      }
      long millis = (System.nanoTime() - start) / 1_000_000;
      loaded.forEach(this::free);
      return "%d MiB in %d ms".formatted(peakReserved >> 20, millis);
    }
  }
}

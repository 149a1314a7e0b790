package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.DataType;
import java.util.ArrayList;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/**
 * Allocations that split and merge, among a million live blocks with a hole after every tenth. The
 * other side is Ferrule too, among a thousand.
 */
public class Crowded {
  /** Live blocks, with holes between them. */
  @State(Scope.Benchmark)
  public static class Thousand {
    final CudaMemoryManager memory = new CudaMemoryManager();
    private final List<CudaArray> live = new ArrayList<>();
    private int turn;

    int count() {
      return 1000;
    }

    @Setup
    public void fill() {
      List<CudaArray> holes = new ArrayList<>();
      for (int i = 0; i < count(); i++) {
        live.add(memory.uninitialized(DataType.INT8, 512));
        if (i % 10 == 0) {
          holes.add(memory.uninitialized(DataType.INT8, 512L * (1 + i / 10 % 16)));
        }
      }
      holes.forEach(CudaArray::close);
      // The collector's work on a million new objects is not the allocator's.
      System.gc();
    }

    void allocate() {
      memory.uninitialized(DataType.INT8, 512L * (1 + turn++ % 20)).close();
    }

    @TearDown
    public void free() {
      live.forEach(CudaArray::close);
      live.clear();
      memory.trim();
    }
  }

  /** A thousand times as many. */
  public static class Million extends Thousand {
    @Override
    int count() {
      return 1_000_000;
    }
  }

  @Benchmark
  public void ferrule(Million crowd) {
    crowd.allocate();
  }

  @Benchmark
  public void peer(Thousand crowd) {
    crowd.allocate();
  }
}

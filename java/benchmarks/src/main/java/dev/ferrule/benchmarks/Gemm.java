package dev.ferrule.benchmarks;

import dev.ferrule.DataType;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** {@code calls} products of square, row-major matrices on the device, and one wait. */
public class Gemm extends GpuBenchmark {
  @Param("16")
  int size;

  @Param("FLOAT32")
  DataType type;

  @Param("1")
  int calls;

  private Products products;

  @Setup
  public void allocate() {
    products = new Products(this, type, size);
  }

  @Benchmark
  public void ferrule() {
    products.queue(blas, calls);
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    products.queueOnPeer(calls);
    Peer.synchronize();
  }
}

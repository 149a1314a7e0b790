package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.benchmarks.Products.Shape;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** {@code calls} products of row-major matrices on the device, and one wait. */
public class Gemm extends GpuBenchmark {
  @Param("16")
  String size;

  @Param("FLOAT32")
  DataType type;

  @Param("1")
  int calls;

  /** Whether it is normal values times the identity, which only plain FP32 gets exactly right. */
  @Param("false")
  boolean byIdentity;

  private Products products;

  @Setup
  public void allocate() {
    Shape shape = Shape.of(size);
    if (byIdentity) {
      CudaArray identity = scope.zeros(type, (long) shape.k() * shape.n());
      identity.matrix(shape.k(), shape.n()).diagonal().fill(1);
      CudaArray normal = Inputs.normal(scope, type, (long) shape.m() * shape.k());
      products = new Products(this, shape, normal, identity);
    } else {
      products = new Products(this, type, shape);
    }
    products.checkAgreement();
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

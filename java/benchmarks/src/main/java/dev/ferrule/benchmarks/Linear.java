package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.benchmarks.Products.Shape;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** One FP32 layer with a bias and ReLU on the device, and the wait for it. */
public class Linear extends GpuBenchmark {
  /** The batch, the outputs and the inputs. */
  @Param("16384x3072x768")
  String size;

  private Layer layer;

  @Setup
  public void allocate() {
    Shape shape = Shape.of(size);
    CudaArray input = Inputs.array(scope, DataType.FLOAT32, (long) shape.m() * shape.k());
    layer = new Layer(this, input, peer.copyOf(input), shape.m(), shape.n(), true);
    ferrule();
    peer();
    checkAgreement(layer.ours, layer.theirs, ROUNDING);
  }

  @Benchmark
  public void ferrule() {
    layer.queue(blas);
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    layer.queueOnPeer();
    Peer.synchronize();
  }
}

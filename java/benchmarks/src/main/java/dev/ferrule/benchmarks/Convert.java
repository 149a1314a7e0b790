package dev.ferrule.benchmarks;

import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** A cast or a transposition of FP32 values, against a plain copy that moves as many bytes. */
public class Convert extends GpuBenchmark {
  private static final int SIDE = 8192;

  @Param("FLOAT16")
  DataType type;

  @Param("false")
  boolean transposing;

  private MatrixView from;
  private MatrixView to;
  private Runnable copy;

  @Setup
  public void allocate() {
    from = Inputs.array(scope, DataType.FLOAT32, SIDE * SIDE).matrix(SIDE, SIDE);
    from = transposing ? from.transpose() : from;
    to = scope.uninitialized(type, SIDE * SIDE).matrix(SIDE, SIDE);
    copy = peer.copier(scope, (4L + type.bytes()) * SIDE * SIDE);
  }

  @Benchmark
  public void ferrule() {
    to.castFrom(from);
    stream.synchronize();
  }

  @Benchmark
  public void peerCopy() {
    copy.run();
  }
}

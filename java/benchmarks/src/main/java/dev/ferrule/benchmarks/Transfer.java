package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** A copy between a {@code float[]} and the device, and the wait for it. */
public class Transfer extends GpuBenchmark {
  @Param("4")
  int bytes;

  @Param("true")
  boolean upload;

  private float[] values;
  private CudaArray array;
  private Staging staging;

  @Setup
  public void allocate() {
    values = Inputs.floats(bytes / 4);
    array = scope.upload(values);
    staging = new Staging(peer, values, peer.copyOf(array));
  }

  @Benchmark
  public void ferrule() {
    if (upload) {
      array.copyFrom(values);
      stream.synchronize();
    } else {
      array.copyTo(values);
    }
  }

  @Benchmark
  public void peerPointer() {
    transfer(false);
  }

  @Benchmark
  public void peerNio() {
    transfer(true);
  }

  private void transfer(boolean nio) {
    if (upload) {
      staging.upload(nio);
      Peer.synchronize();
    } else {
      staging.download(nio);
    }
  }
}

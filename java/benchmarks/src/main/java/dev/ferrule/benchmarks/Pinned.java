package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaFreeHost;
import static org.bytedeco.cuda.global.cudart.cudaMallocHost;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDeviceToHost;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyHostToDevice;

import dev.ferrule.DataType;
import dev.ferrule.NativeArray;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** Pinned host memory. */
public final class Pinned {
  private Pinned() {}

  /** One allocation and one free. */
  public static class Allocate extends GpuBenchmark {
    private final Pointer pointer = new Pointer();

    @Param("4096")
    long bytes;

    @Benchmark
    public void ferrule() {
      memory.pinned(DataType.INT8, bytes).close();
    }

    @Benchmark
    public void peer() {
      Peer.check(cudaMallocHost(pointer, bytes));
      Peer.check(cudaFreeHost(pointer));
    }
  }

  /** One copy, and the wait for it. */
  public static class Copy extends GpuBenchmark {
    @Param("4096")
    long bytes;

    @Param("true")
    boolean upload;

    private NativeArray to;
    private NativeArray from;
    private Pointer peerTo;
    private Pointer peerFrom;

    @Setup
    public void allocate() {
      NativeArray[] ours = {
        scope.pinned(DataType.INT8, bytes), scope.uninitialized(DataType.INT8, bytes)
      };
      Pointer[] theirs = {peer.pinned(bytes), peer.device(bytes)};
      from = ours[upload ? 0 : 1];
      to = ours[upload ? 1 : 0];
      peerFrom = theirs[upload ? 0 : 1];
      peerTo = theirs[upload ? 1 : 0];
    }

    @Benchmark
    public void ferrule() {
      to.copyFrom(from);
      stream.synchronize();
    }

    @Benchmark
    public void peer() {
      Peer.check(
          cudaMemcpyAsync(
              peerTo,
              peerFrom,
              bytes,
              upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost,
              Peer.STREAM));
      Peer.synchronize();
    }
  }
}

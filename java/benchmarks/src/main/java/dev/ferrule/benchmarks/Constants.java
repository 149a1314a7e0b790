package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyHostToDevice;

import dev.ferrule.CudaConstantHandler;
import dev.ferrule.DataType;
import java.util.concurrent.atomic.AtomicLong;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** Getting a constant of 8 longs and closing it, against uploading them and waiting. */
public abstract class Constants extends GpuBenchmark {
  final CudaConstantHandler constants = new CudaConstantHandler(stream);
  final long[] values = {4, 64, 3, 224, 224, 150_528, 50_176, 1};
  private final LongPointer pinned = new LongPointer(peer.pinned(64));
  private final Pointer device = peer.device(64);

  final void get() {
    constants.getConstantBuffer(values, DataType.INT64).close();
  }

  final void peerUpload() {
    Peer.check(
        cudaMemcpyAsync(device, pinned.put(values, 0, 8), 64, cudaMemcpyHostToDevice, Peer.STREAM));
    Peer.synchronize();
  }

  /** The same values every time, on every thread. */
  public static class Hit extends Constants {
    @Benchmark
    public void ferrule() {
      get();
    }

    @Benchmark
    public void peer() {
      peerUpload();
    }
  }

  /** New values every time, into a full cache, so each evicts another. */
  public static class Miss extends Constants {
    private static final AtomicLong NEXT = new AtomicLong();

    @Param("false")
    boolean waiting;

    private final long limit = constants.stats().limitBytes();

    @Setup
    public void shrinkTheCache() {
      constants.setCacheLimit(1 << 20);
    }

    @Benchmark
    public void ferrule() {
      values[0] = NEXT.incrementAndGet();
      get();
      if (waiting) {
        stream.synchronize();
      }
    }

    @Benchmark
    public void peer() {
      peerUpload();
    }

    @TearDown
    public void restoreTheCache() {
      constants.purgeConstants();
      constants.setCacheLimit(limit);
    }
  }
}

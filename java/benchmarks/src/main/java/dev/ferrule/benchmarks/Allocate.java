package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaFreeAsync;
import static org.bytedeco.cuda.global.cudart.cudaMallocAsync;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.CudaStream;
import dev.ferrule.DataType;
import java.util.SplittableRandom;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.cudart;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** One allocation and one free, with each thread on a stream of its own. */
@State(Scope.Thread)
public abstract class Allocate {
  final CudaStream stream = CudaRuntime.getInstance().gpu(0).newStream();
  final CudaMemoryManager memory = new CudaMemoryManager(stream);
  final CUstream_st peerStream = Peer.newStream();

  @Param("4096")
  long bytes;

  @TearDown
  public void free() {
    stream.close();
    Peer.check(cudart.cudaStreamSynchronize(peerStream));
  }

  /** The same size every time. */
  public static class Fixed extends Allocate {
    private final Pointer pointer = new Pointer();

    @Benchmark
    public void ferrule() {
      memory.uninitialized(DataType.INT8, bytes).close();
    }

    @Benchmark
    public void peer() {
      Peer.check(cudaMallocAsync(pointer, bytes, peerStream));
      Peer.check(cudaFreeAsync(pointer, peerStream));
    }
  }

  /** Replaces a random one of 64 live blocks with one of a random size, from 256 bytes up. */
  public static class Mixed extends Allocate {
    private final CudaArray[] arrays = new CudaArray[64];
    private final Pointer[] pointers = new Pointer[64];
    private final SplittableRandom random = new SplittableRandom(1);

    @Setup
    public void fill() {
      for (int i = 0; i < 64; i++) {
        arrays[i] = memory.uninitialized(DataType.INT8, size());
        pointers[i] = new Pointer();
        Peer.check(cudaMallocAsync(pointers[i], size(), peerStream));
      }
    }

    private long size() {
      long bits = random.nextLong();
      return 256 + ((bits >>> 8) % bytes >> (bits & 15));
    }

    @Benchmark
    public void ferrule() {
      int slot = random.nextInt(64);
      arrays[slot].close();
      arrays[slot] = memory.uninitialized(DataType.INT8, size());
    }

    @Benchmark
    public void peer() {
      Pointer slot = pointers[random.nextInt(64)];
      Peer.check(cudaFreeAsync(slot, peerStream));
      Peer.check(cudaMallocAsync(slot, size(), peerStream));
    }

    @TearDown
    public void freeBlocks() {
      for (int i = 0; i < 64; i++) {
        arrays[i].close();
        Peer.check(cudaFreeAsync(pointers[i], peerStream));
      }
    }
  }
}

package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaEventCreateWithFlags;
import static org.bytedeco.cuda.global.cudart.cudaEventDisableTiming;
import static org.bytedeco.cuda.global.cudart.cudaEventRecord;
import static org.bytedeco.cuda.global.cudart.cudaEventSynchronize;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDeviceToHost;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyHostToDevice;

import dev.ferrule.CudaArray;
import java.nio.FloatBuffer;
import org.bytedeco.cuda.cudart.CUevent_st;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/**
 * A copy between a {@code float[]} and the device, and the wait for it. JavaCPP cannot take a heap
 * array, so it goes through reused pinned memory, filled by the pointer's own methods or through
 * NIO. A large array goes in two alternating chunks, so that the host's copy overlaps the bus's.
 */
public class Transfer extends GpuBenchmark {
  private static final CUevent_st[] COPIED = {newEvent(), newEvent()};

  @Param("4")
  int bytes;

  @Param("true")
  boolean upload;

  private final FloatPointer[] stages = new FloatPointer[2];
  private final FloatBuffer[] buffers = new FloatBuffer[2];
  private float[] values;
  private CudaArray array;
  private FloatPointer device;
  private int chunk;

  private static CUevent_st newEvent() {
    var event = new CUevent_st();
    Peer.check(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
    return event;
  }

  @Setup
  public void allocate() {
    values = Inputs.floats(bytes / 4);
    array = scope.upload(values);
    device = new FloatPointer(peer.copyOf(array));
    chunk = Math.min(bytes, bytes <= 4 << 20 ? 512 << 10 : 1 << 20) / 4;
    for (int i = 0; i < 2; i++) {
      stages[i] = new FloatPointer(peer.pinned(4L * chunk)).capacity(chunk);
      buffers[i] = stages[i].asBuffer();
    }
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
    int chunks = (values.length + chunk - 1) / chunk;
    if (upload) {
      for (int i = 0; i < chunks; i++) {
        if (i >= 2) {
          Peer.check(cudaEventSynchronize(COPIED[i % 2]));
        }
        copyOnHost(i, nio);
        queueCopy(i, i + 2 < chunks);
      }
      Peer.synchronize();
      return;
    }
    queueCopy(0, chunks > 1);
    for (int i = 0; i < chunks; i++) {
      if (i + 1 < chunks) {
        queueCopy(i + 1, i + 2 < chunks);
        Peer.check(cudaEventSynchronize(COPIED[i % 2]));
      } else {
        Peer.synchronize();
      }
      copyOnHost(i, nio);
    }
  }

  private int lengthOf(int index) {
    return Math.min(chunk, values.length - index * chunk);
  }

  private void copyOnHost(int index, boolean nio) {
    int first = index * chunk;
    if (nio && upload) {
      buffers[index % 2].put(0, values, first, lengthOf(index));
    } else if (nio) {
      buffers[index % 2].get(0, values, first, lengthOf(index));
    } else if (upload) {
      stages[index % 2].put(values, first, lengthOf(index));
    } else {
      stages[index % 2].get(values, first, lengthOf(index));
    }
  }

  private void queueCopy(int index, boolean awaited) {
    FloatPointer stage = stages[index % 2];
    device.position((long) index * chunk);
    int kind = upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    Peer.check(
        cudaMemcpyAsync(
            upload ? device : stage,
            upload ? stage : device,
            4L * lengthOf(index),
            kind,
            Peer.STREAM));
    if (awaited) {
      Peer.check(cudaEventRecord(COPIED[index % 2], Peer.STREAM));
    }
  }
}

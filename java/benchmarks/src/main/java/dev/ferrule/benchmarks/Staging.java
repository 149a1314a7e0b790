package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaEventCreateWithFlags;
import static org.bytedeco.cuda.global.cudart.cudaEventDisableTiming;
import static org.bytedeco.cuda.global.cudart.cudaEventRecord;
import static org.bytedeco.cuda.global.cudart.cudaEventSynchronize;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDeviceToHost;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyHostToDevice;

import java.lang.reflect.Array;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import org.bytedeco.cuda.cudart.CUevent_st;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.Pointer;

/**
 * The peer's copies between a {@code float[]} or a {@code double[]} and the device. JavaCPP cannot
 * take a heap array, so it goes through reused pinned memory, filled by the pointer's own methods
 * or through NIO. A large array goes in two alternating chunks, so that the host's copy overlaps
 * the bus's.
 */
final class Staging {
  private static final CUevent_st[] COPIED = {newEvent(), newEvent()};

  private final FloatPointer[] floats = new FloatPointer[2];
  private final FloatBuffer[] floatBuffers = new FloatBuffer[2];
  private final DoublePointer[] doubles = new DoublePointer[2];
  private final DoubleBuffer[] doubleBuffers = new DoubleBuffer[2];
  private final Object values;
  private final BytePointer device;
  private final long size;
  private final int length;
  private final int chunk;
  private final int chunks;

  Staging(Peer peer, Object values, Pointer device) {
    this.values = values;
    this.device = new BytePointer(device);
    size = values instanceof float[] ? Float.BYTES : Double.BYTES;
    length = Array.getLength(values);
    chunk = (int) Math.min(length, (size * length <= 4 << 20 ? 512 << 10 : 1 << 20) / size);
    chunks = (length + chunk - 1) / chunk;
    for (int i = 0; i < Math.min(2, chunks); i++) {
      Pointer stage = peer.pinned(size * chunk);
      floats[i] = new FloatPointer(stage).capacity(chunk);
      floatBuffers[i] = floats[i].asBuffer();
      doubles[i] = new DoublePointer(stage).capacity(chunk);
      doubleBuffers[i] = doubles[i].asBuffer();
    }
  }

  private static CUevent_st newEvent() {
    var event = new CUevent_st();
    Peer.check(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
    return event;
  }

  /** Queues the upload. The stream must be waited for before this is used again. */
  void upload(boolean nio) {
    for (int i = 0; i < chunks; i++) {
      if (i >= 2) {
        Peer.check(cudaEventSynchronize(COPIED[i % 2]));
      }
      fill(i, nio);
      queueCopy(i, true, i + 2 < chunks);
    }
  }

  void download(boolean nio) {
    queueCopy(0, false, chunks > 1);
    for (int i = 0; i < chunks; i++) {
      if (i + 1 < chunks) {
        queueCopy(i + 1, false, i + 2 < chunks);
        Peer.check(cudaEventSynchronize(COPIED[i % 2]));
      } else {
        Peer.synchronize();
      }
      drain(i, nio);
    }
  }

  private int lengthOf(int index) {
    return Math.min(chunk, length - index * chunk);
  }

  private void fill(int index, boolean nio) {
    int first = index * chunk;
    if (values instanceof float[] source) {
      if (nio) {
        floatBuffers[index % 2].put(0, source, first, lengthOf(index));
      } else {
        floats[index % 2].put(source, first, lengthOf(index));
      }
    } else if (nio) {
      doubleBuffers[index % 2].put(0, (double[]) values, first, lengthOf(index));
    } else {
      doubles[index % 2].put((double[]) values, first, lengthOf(index));
    }
  }

  private void drain(int index, boolean nio) {
    int first = index * chunk;
    if (values instanceof float[] target) {
      if (nio) {
        floatBuffers[index % 2].get(0, target, first, lengthOf(index));
      } else {
        floats[index % 2].get(target, first, lengthOf(index));
      }
    } else if (nio) {
      doubleBuffers[index % 2].get(0, (double[]) values, first, lengthOf(index));
    } else {
      doubles[index % 2].get((double[]) values, first, lengthOf(index));
    }
  }

  private void queueCopy(int index, boolean upload, boolean awaited) {
    Pointer stage = floats[index % 2];
    device.position(size * index * chunk);
    int kind = upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    long bytes = size * lengthOf(index);
    Peer.check(
        cudaMemcpyAsync(
            upload ? device : stage, upload ? stage : device, bytes, kind, Peer.STREAM));
    if (awaited) {
      Peer.check(cudaEventRecord(COPIED[index % 2], Peer.STREAM));
    }
  }
}

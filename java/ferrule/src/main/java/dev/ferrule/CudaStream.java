package dev.ferrule;

import java.util.ArrayDeque;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/**
 * A queue of work on one device. Work on different streams can overlap; where it shares an array,
 * Ferrule orders it as it was called.
 *
 * <pre>{@code
 * try (CudaStream stream = device.newStream()) {
 *   new CudaBlas(stream).gemm(1, a, b, 0, c);
 *   stream.whenDone().thenRun(this::reply);
 * }
 * }</pre>
 */
public final class CudaStream implements AutoCloseable {
  /** Stays valid after closing, for the arrays that were made on this stream. */
  volatile long id;

  private final Device device;

  /** 0 for a stream that the caller does not own. */
  private final long handle;

  /** The futures that are not yet complete, in order. A thread serves it while it is not empty. */
  private final ArrayDeque<Awaited> awaited = new ArrayDeque<>(0);

  private volatile boolean closed;

  private record Awaited(CudaEvent event, CompletableFuture<Void> future) {}

  CudaStream(Device device, long id, long handle) {
    this.device = device;
    this.id = id;
    this.handle = handle;
  }

  /** Returns the device that does the work. */
  public Device device() {
    return device;
  }

  /** Waits for all the work that is queued. */
  public void synchronize() {
    Native.synchronize(openId());
  }

  /** Returns whether all the work that is queued is done. */
  public boolean isIdle() {
    return Native.isIdle(openId());
  }

  /** Returns an event that is done when all the work queued so far is. The caller closes it. */
  public CudaEvent record() {
    return new CudaEvent(Native.record(openId()));
  }

  /**
   * Holds this stream's later work until an event, of any stream or device, is done. Work that
   * shares arrays needs no such call.
   */
  public void waitFor(CudaEvent event) {
    Native.waitFor(openId(), Objects.requireNonNull(event, "event"));
  }

  /**
   * Returns a future that completes when all the work queued so far is done, or completes
   * exceptionally if the device fails. Its dependants run on a daemon thread and may call Ferrule.
   */
  public CompletableFuture<Void> whenDone() {
    var future = new CompletableFuture<Void>();
    synchronized (awaited) {
      awaited.add(new Awaited(record(), future));
      if (awaited.size() == 1) {
        Background.run(this::completeFirst);
      }
    }
    return future;
  }

  /** The next future is handed to another thread first, so that a slow dependant delays nobody. */
  private void completeFirst() {
    Awaited first;
    synchronized (awaited) {
      first = awaited.element();
    }
    Runnable complete = () -> first.future.complete(null);
    try (CudaEvent event = first.event) {
      event.synchronize();
    } catch (RuntimeException e) {
      complete = () -> first.future.completeExceptionally(e);
    }
    synchronized (awaited) {
      awaited.remove();
      if (!awaited.isEmpty()) {
        Background.run(this::completeFirst);
      }
    }
    complete.run();
  }

  /**
   * Returns the {@code CUstream}, for another CUDA library. Ferrule does not know which arrays that
   * library's work uses, so keep them open until it is done.
   *
   * @throws UnsupportedOperationException on the CPU
   */
  public long rawHandle() {
    return Native.rawStream(openId());
  }

  /**
   * Gives the stream up without waiting. Its queued work goes on, and arrays that were made on it
   * stay usable. Closing again, or closing a default stream, does nothing.
   */
  @Override
  public void close() {
    if (handle != 0) {
      closed = true;
      Native.close(handle);
    }
  }

  /** Closes a recording stream, and sends what was made on it to a real one. */
  void endRecording(CudaStream successor) {
    closed = true;
    id = successor.id;
  }

  long openId() {
    if (closed) {
      throw new IllegalStateException("the stream is closed");
    }
    return id;
  }

  /** The stream of a copy to an array of this one. If either side is recording, it is recorded. */
  long idForCopyFrom(CudaStream source, boolean prefersSource) {
    return !isRecording() && (prefersSource || source.isRecording()) ? source.id : id;
  }

  private boolean isRecording() {
    return id >> 32 != 0;
  }

  @Override
  public String toString() {
    return "CudaStream["
        + device
        + ", "
        + (closed ? "closed" : isRecording() ? "recording" : handle == 0 ? "default" : id)
        + "]";
  }
}

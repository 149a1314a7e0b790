package dev.ferrule;

import java.lang.ref.Reference;
import java.time.Duration;

/**
 * A fixed point in a stream, from {@link CudaStream#record}.
 *
 * <pre>{@code
 * try (CudaEvent start = stream.record()) {
 *   blas.gemm(1, a, b, 0, c);
 *   try (CudaEvent end = stream.record()) {
 *     Duration taken = end.elapsedSince(start);
 *   }
 * }
 * }</pre>
 */
public final class CudaEvent implements AutoCloseable {
  private final long handle;

  CudaEvent(long handle) {
    this.handle = handle;
    Backstop.watch(this, handle);
  }

  /** Returns whether the stream has got here. */
  public boolean isDone() {
    boolean done = Native.isDone(handle);
    Reference.reachabilityFence(this);
    return done;
  }

  /** Sleeps until the stream has got here. */
  public void synchronize() {
    Native.synchronizeEvent(handle);
    Reference.reachabilityFence(this);
  }

  /**
   * Waits for both events and returns the device's time from {@code start} to this one.
   *
   * @throws IllegalArgumentException if they are of two devices
   */
  public Duration elapsedSince(CudaEvent start) {
    long nanos = Native.elapsedSince(handle, start.handle);
    Reference.reachabilityFence(this);
    Reference.reachabilityFence(start);
    return Duration.ofNanos(nanos);
  }

  void hold(long stream) {
    Native.waitFor(stream, handle);
    Reference.reachabilityFence(this);
  }

  /** Frees the event. Streams that already wait for it still do. */
  @Override
  public void close() {
    Native.close(handle);
  }
}

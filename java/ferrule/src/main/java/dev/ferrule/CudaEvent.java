package dev.ferrule;

import java.time.Duration;
import java.util.List;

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
    return Backstop.keeping(this, () -> Native.isDone(handle));
  }

  /** Sleeps until the stream has got here. */
  public void synchronize() {
    Backstop.keeping(this, () -> Native.synchronizeEvent(handle));
  }

  /**
   * Waits for both events and returns the device's time from {@code start} to this one.
   *
   * @throws IllegalArgumentException if they are of two devices
   */
  public Duration elapsedSince(CudaEvent start) {
    return Duration.ofNanos(
        Backstop.keeping(List.of(this, start), () -> Native.elapsedSince(handle, start.handle)));
  }

  void hold(long stream) {
    Backstop.keeping(this, () -> Native.waitFor(stream, handle));
  }

  /** Frees the event. Streams that already wait for it still do. */
  @Override
  public void close() {
    Native.close(handle);
  }
}

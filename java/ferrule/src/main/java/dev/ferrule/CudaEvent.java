package dev.ferrule;

import java.time.Duration;
import java.util.Objects;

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
public final class CudaEvent extends CudaResource {
  CudaEvent(long handle) {
    super(handle);
  }

  /** Returns whether the stream has got here. */
  public boolean isDone() {
    return Native.isDone(this);
  }

  /** Sleeps until the stream has got here. */
  public void synchronize() {
    Native.synchronizeEvent(this);
  }

  /**
   * Waits for both events and returns the device's time from {@code start} to this one.
   *
   * @throws IllegalArgumentException if they are of two devices
   */
  public Duration elapsedSince(CudaEvent start) {
    return Duration.ofNanos(Native.elapsedSince(this, Objects.requireNonNull(start, "start")));
  }
}

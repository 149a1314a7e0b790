package dev.ferrule;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Page-locked host memory, from a pool. Copies between it and a device are queued like any other
 * work, and run at the full speed of the bus. It may be larger than 2 GiB.
 *
 * <pre>{@code
 * PinnedBuffer batch = memory.pinned(DataType.FLOAT32, 784);
 * batch.window().asFloatBuffer().put(pixels);
 * input.copyFrom(batch); // returns at once
 * }</pre>
 */
public final class PinnedBuffer extends NativeArray {
  PinnedBuffer(CudaStream stream, long handle, DataType type, long length) {
    super(stream, handle, type, length);
  }

  private PinnedBuffer(PinnedBuffer whole, long offset, long length) {
    super(whole, offset, length);
  }

  @Override
  public PinnedBuffer slice(long offset, long length) {
    return new PinnedBuffer(this, offset, length);
  }

  /**
   * Waits for the queued copies of this buffer, and returns its own bytes as a little-endian {@code
   * ByteBuffer}. To use a window again after queueing another copy, call {@link #synchronize}
   * first.
   *
   * <p>A window stays safe after this buffer is closed: the memory goes back to the pool only when
   * the collector finds that no window, and no view of one, is left. So keep and reuse a buffer
   * that has windows.
   *
   * @throws IllegalArgumentException if this has more than {@code Integer.MAX_VALUE} bytes; take a
   *     window of a {@link #slice}
   */
  public ByteBuffer window() {
    VectorView all = all();
    long keeper = Native.retain(all);
    try {
      ByteBuffer window = Native.window(all);
      Backstop.watch(window, keeper);
      return window.order(ByteOrder.LITTLE_ENDIAN);
    } catch (RuntimeException | Error e) {
      Native.close(keeper);
      throw e;
    }
  }
}

package dev.ferrule;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import org.jspecify.annotations.Nullable;

/**
 * Native memory as a {@code ByteBuffer}, for a piece of a transfer. Making one through JNI costs a
 * twentieth of a small transfer, so pieces are slices of a few wide buffers that are kept.
 */
final class NativeBytes {
  /** No piece is larger than this, so one that starts in a range ends in the next at the latest. */
  private static final long RANGE = 1L << 29;

  /** Races are harmless: an entry is immutable, and a lost one is made again. */
  private static final @Nullable Wide[] RECENT = new Wide[64];

  private record Wide(long start, ByteBuffer bytes) {}

  private NativeBytes() {}

  /** The memory must stay valid for as long as the result is used. */
  static ByteBuffer at(long address, int length) {
    long start = Math.max(1, address & -RANGE);
    int slot = (int) (address / RANGE % RECENT.length);
    Wide wide = RECENT[slot];
    if (wide == null || wide.start != start) {
      wide = new Wide(start, Native.bytesAt(start, 2 * RANGE));
      RECENT[slot] = wide;
    }
    return wide.bytes.slice((int) (address - start), length).order(ByteOrder.LITTLE_ENDIAN);
  }
}

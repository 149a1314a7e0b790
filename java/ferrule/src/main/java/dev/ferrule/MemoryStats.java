package dev.ferrule;

/**
 * The figures of one pool. While other threads allocate, they need not be of one instant.
 *
 * @param liveBytes the size of the arrays whose memory has not been freed
 * @param peakLiveBytes the most that {@code liveBytes} has been
 * @param reservedBytes what the pool has taken from the system, for arrays and constants
 * @param peakReservedBytes the most that {@code reservedBytes} has been
 * @param limitBytes the most that the pool may reserve
 * @param allocations the arrays made so far
 * @param frees the arrays freed so far
 * @param overheadBytes what Ferrule reserves for itself, outside the limit: workspaces on the
 *     device, or staging in pinned memory
 */
public record MemoryStats(
    long liveBytes,
    long peakLiveBytes,
    long reservedBytes,
    long peakReservedBytes,
    long limitBytes,
    long allocations,
    long frees,
    long overheadBytes) {

  static MemoryStats read(Device device, boolean pinned) {
    long[] n = Native.stats(device.index, pinned);
    return new MemoryStats(n[0], n[1], n[2], n[3], n[4], n[5], n[6], n[7]);
  }
}

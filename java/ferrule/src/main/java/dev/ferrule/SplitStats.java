package dev.ferrule;

/**
 * What became of a device's FLOAT32 products that were worth splitting for its tensor cores. Others
 * are not counted.
 *
 * @param split those that ran on the tensor cores
 * @param refused those that ran in plain FLOAT32 because their inputs needed it
 * @param withoutRoom those that ran in plain FLOAT32 for want of memory
 */
public record SplitStats(long split, long refused, long withoutRoom) {
  static SplitStats read(Device device) {
    long[] n = Native.splitStats(device.index);
    return new SplitStats(n[0], n[1], n[2]);
  }
}

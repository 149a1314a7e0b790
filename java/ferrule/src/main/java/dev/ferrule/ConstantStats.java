package dev.ferrule;

/**
 * The figures of a device's constant cache.
 *
 * @param cachedBytes the size of the cached constants
 * @param entries the number of cached constants
 * @param limitBytes the most that the cache may hold, its bookkeeping included
 * @param hits the requests that found their constant
 * @param misses the requests that uploaded it
 * @param evictions the constants dropped for the limit, for want of memory or by a purge
 */
public record ConstantStats(
    long cachedBytes, long entries, long limitBytes, long hits, long misses, long evictions) {
  static ConstantStats read(Device device) {
    long[] n = Native.constantStats(device.index);
    return new ConstantStats(n[0], n[1], n[2], n[3], n[4], n[5]);
  }
}

package dev.ferrule;

/**
 * What a device is. Sizes are in bytes. Figures that only a GPU has are 0 or empty on the CPU.
 *
 * @param name the product's name
 * @param uuid as {@code nvidia-smi} writes it
 * @param pciAddress domain, bus, device and function
 * @param driverVersion the newest CUDA version that the driver supports, such as {@code 13.0}
 * @param computeMajor the major compute capability
 * @param computeMinor the minor compute capability
 * @param multiprocessors streaming multiprocessors, or the cores that the process may use
 * @param totalMemory all of the device's memory; see also {@link Device#freeMemory}
 * @param memoryBandwidth the theoretical peak, in bytes a second
 * @param sharedMemoryPerBlock the most shared memory that a block can have
 * @param constantMemory the size of the hardware's constant bank
 * @param allocationGranularity the unit in which the pool takes memory from the system
 * @param alignment what the address and the padded size of each array are multiples of
 */
public record DeviceProperties(
    String name,
    String uuid,
    String pciAddress,
    String driverVersion,
    int computeMajor,
    int computeMinor,
    int multiprocessors,
    long totalMemory,
    long memoryBandwidth,
    long sharedMemoryPerBlock,
    long constantMemory,
    long allocationGranularity,
    long alignment) {

  static DeviceProperties read(int device) {
    String[] text = Native.device(device);
    long[] n = Native.deviceFigures(device);
    return new DeviceProperties(
        text[0],
        text[1],
        text[2],
        text[3],
        (int) n[0],
        (int) n[1],
        (int) n[2],
        n[3],
        n[4],
        n[5],
        n[6],
        n[7],
        n[8]);
  }

  /** Returns whether this is a GPU of the given architecture or a newer one. */
  public boolean isAtLeast(Architecture architecture) {
    return 10 * computeMajor + computeMinor >= architecture.capability;
  }
}

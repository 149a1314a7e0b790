package dev.ferrule;

/** A device's statistics in JMX, under {@code dev.ferrule:type=Memory,device=gpu0} and so on. */
public interface DeviceMemoryMXBean {
  /** Returns {@link Device#name}. */
  String getDeviceName();

  /** Returns {@link CudaMemoryManager#stats}. */
  MemoryStats getDeviceMemory();

  /** Returns {@link CudaMemoryManager#pinnedStats}. */
  MemoryStats getPinnedMemory();

  /** Returns {@link CudaConstantHandler#stats}. */
  ConstantStats getConstants();
}

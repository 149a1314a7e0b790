package dev.ferrule;

import java.util.function.LongSupplier;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;

/** Ferrule's events in the JDK Flight Recorder. */
final class FlightEvents {
  private FlightEvents() {}

  @Category("Ferrule")
  abstract static class DeviceEvent extends Event {
    @Label("Device")
    String device = "";

    @Label("Size")
    @DataAmount
    long bytes;

    void commit(Device device, long bytes) {
      this.device = device.toString();
      this.bytes = bytes;
      commit();
    }
  }

  abstract static class PoolEvent extends DeviceEvent {
    @Label("Pinned")
    boolean pinned;

    @Label("Live")
    @DataAmount
    long liveBytes;

    @Label("Reserved")
    @DataAmount
    long reservedBytes;

    @Label("Limit")
    @DataAmount
    long limitBytes;

    void commit(Device device, boolean pinned, long bytes) {
      MemoryStats stats = MemoryStats.read(device, pinned);
      this.pinned = pinned;
      liveBytes = stats.liveBytes();
      reservedBytes = stats.reservedBytes();
      limitBytes = stats.limitBytes();
      commit(device, bytes);
    }
  }

  @Name("dev.ferrule.PoolGrowth")
  @Label("Pool Growth")
  @Description("An allocation made the pool take this much more from the system")
  static final class PoolGrowth extends PoolEvent {}

  @Name("dev.ferrule.OutOfMemory")
  @Label("Out of Memory")
  @Description("An allocation of this size found no room, before any handler was called")
  static final class OutOfMemory extends PoolEvent {}

  @Name("dev.ferrule.Transfer")
  @Label("Large Transfer")
  @Description("A copy of 1 MiB or more between the host and a device, timed as the caller saw it")
  static final class Transfer extends DeviceEvent {
    @Label("Upload")
    boolean upload;
  }

  static long allocation(Device device, boolean pinned, long bytes, LongSupplier allocate) {
    long before = Native.grown(device.index, pinned);
    long handle;
    try {
      handle = allocate.getAsLong();
    } catch (CudaOutOfMemoryException e) {
      new OutOfMemory().commit(device, pinned, bytes);
      throw e;
    }
    long after = Native.grown(device.index, pinned);
    if (after > before) {
      // Threads that allocate together see the same growth, and only one may report it.
      long recorded = device.recordedGrowth.getAndAccumulate(pinned ? 1 : 0, after, Math::max);
      if (after > recorded) {
        new PoolGrowth().commit(device, pinned, after - Math.max(before, recorded));
      }
    }
    return handle;
  }

  static void transfer(Device device, boolean upload, long bytes, Runnable copy) {
    var event = new Transfer();
    event.upload = upload;
    event.begin();
    copy.run();
    event.commit(device, bytes);
  }
}

package dev.ferrule;

import java.util.function.LongSupplier;

/** One allocation from a pool, with the application's out-of-memory handler behind it. */
final class Allocation {
  private static final int FRUITLESS_CALLS = 3;
  private static final ThreadLocal<Boolean> IN_HANDLER = new ThreadLocal<>();

  private Allocation() {}

  static CudaArray array(CudaStream stream, long streamId, DataType type, long length) {
    return watched(
        new CudaArray(stream, allocate(stream.device(), streamId, type, length), type, length));
  }

  static PinnedBuffer pinned(CudaStream stream, DataType type, long length) {
    long handle = attempt(stream.device(), stream.openId(), true, type, length);
    return watched(new PinnedBuffer(stream, handle, type, length));
  }

  static <A extends NativeArray> A watched(A array) {
    Backstop.watchForLeak(array);
    return array;
  }

  private static long allocate(Device device, long stream, DataType type, long length) {
    try {
      return attempt(device, stream, false, type, length);
    } catch (CudaOutOfMemoryException e) {
      return retry(
          e, device, length * type.bytes(), () -> attempt(device, stream, false, type, length));
    }
  }

  /** Asks the handler for room and tries again, for as long as that gets anywhere. */
  static long retry(
      CudaOutOfMemoryException first, Device device, long bytes, LongSupplier attempt) {
    CudaOutOfMemoryException failure = first;
    // Other threads free arrays too, so only a new low shows that the handler did.
    long lowest = MemoryStats.read(device, false).liveBytes();
    for (int fruitless = 0; fruitless < FRUITLESS_CALLS && askHandler(device, bytes); ) {
      long live = MemoryStats.read(device, false).liveBytes();
      fruitless += live < lowest ? 0 : 1;
      lowest = Math.min(lowest, live);
      try {
        return attempt.getAsLong();
      } catch (CudaOutOfMemoryException e) {
        failure = e;
      }
    }
    throw failure;
  }

  private static long attempt(
      Device device, long stream, boolean pinned, DataType type, long length) {
    int code = type.code();
    if (Monitoring.recorderIsOn()) {
      return FlightEvents.allocation(
          device,
          pinned,
          length * type.bytes(),
          () -> Native.allocate(stream, pinned, code, length));
    }
    return Native.allocate(stream, pinned, code, length);
  }

  private static boolean askHandler(Device device, long bytes) {
    OutOfMemoryHandler handler = device.outOfMemoryHandler;
    // No amount of closing makes room for more than the device has.
    if (handler == null || IN_HANDLER.get() != null || bytes > device.properties().totalMemory()) {
      return false;
    }
    IN_HANDLER.set(true);
    try {
      return handler.makeRoom(device, bytes);
    } finally {
      IN_HANDLER.remove();
    }
  }
}

package dev.ferrule;

/**
 * An application's last chance to make room before allocating a device array or a constant throws.
 *
 * <pre>{@code
 * memory.setOutOfMemoryHandler((device, bytes) -> modelCache.closeLeastRecentlyUsed());
 * }</pre>
 */
@FunctionalInterface
public interface OutOfMemoryHandler {
  /**
   * Closes arrays that the application can do without. It runs on the allocating thread, with no
   * lock held, and is not called again for its own allocations.
   *
   * @param device the device that is full
   * @param bytes the size of the allocation that failed
   * @return whether to try again. The handler is called for as long as it returns true and the live
   *     bytes fall; after three calls that do not lower them, the allocation throws.
   */
  boolean makeRoom(Device device, long bytes);
}

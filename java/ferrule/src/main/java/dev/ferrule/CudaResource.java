package dev.ferrule;

/**
 * Something of the driver's that is freed by closing it, or silently by the collector. Closing does
 * not wait, and is safe while work or a graph still uses it: it lasts until they are done.
 */
public abstract class CudaResource implements AutoCloseable {
  /** The native library reads this by name. */
  final long handle;

  CudaResource(long handle) {
    this.handle = handle;
    Backstop.watch(this, handle);
  }

  /** Makes every later use throw. Closing again does nothing. */
  @Override
  public void close() {
    Native.close(handle);
  }
}

package dev.ferrule;

/**
 * The device is lost until the process restarts. Every later call on it throws this again, citing
 * the first cause; closing still works.
 */
public final class CudaFatalException extends CudaException {
  private static final long serialVersionUID = 1;

  CudaFatalException(String message) {
    super(message);
  }
}

package dev.ferrule;

/** There is no room for an allocation. Nothing is lost, and the device stays usable. */
public final class CudaOutOfMemoryException extends CudaException {
  private static final long serialVersionUID = 1;

  CudaOutOfMemoryException(String message) {
    super(message);
  }
}

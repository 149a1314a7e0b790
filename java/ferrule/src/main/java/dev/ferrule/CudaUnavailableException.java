package dev.ferrule;

/** A GPU, the driver or a library is missing or unusable. The message says what to install. */
public final class CudaUnavailableException extends CudaException {
  private static final long serialVersionUID = 1;

  CudaUnavailableException(String message) {
    super(message);
  }
}

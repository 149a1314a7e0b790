package dev.ferrule;

/** A failure of a device, its driver or one of NVIDIA's libraries. */
public class CudaException extends RuntimeException {
  private static final long serialVersionUID = 1;

  CudaException(String message) {
    super(message);
  }
}

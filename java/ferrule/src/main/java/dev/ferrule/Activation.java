package dev.ferrule;

/** What {@link CudaBlas#linear} or {@link CudaOps#activate} applies to each element. */
public enum Activation {
  /** The value itself. */
  NONE,
  /** The value, or 0 if it is negative. */
  RELU,
  /** GELU by the error function, which is PyTorch's default. */
  GELU,
  /** GELU by its tanh approximation. */
  GELU_TANH,
  /** {@code 1 / (1 + exp(-x))}. */
  SIGMOID,
  /** The hyperbolic tangent. */
  TANH,
  /** {@code x * sigmoid(x)}. */
  SILU;

  @SuppressWarnings("EnumOrdinal") // The native library numbers them in the same order.
  int code() {
    return ordinal();
  }
}

package dev.ferrule;

/** What {@link CudaBlas#linear} applies to each element of its output. */
public enum Activation {
  /** The value itself. */
  NONE,
  /** The value, or 0 if it is negative. */
  RELU,
  /** GELU by the error function, which is PyTorch's default. */
  GELU,
  /** GELU by its tanh approximation. */
  GELU_TANH;

  @SuppressWarnings("EnumOrdinal") // The native library numbers them in the same order.
  int code() {
    return ordinal();
  }
}

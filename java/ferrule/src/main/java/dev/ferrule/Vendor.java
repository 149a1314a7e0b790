package dev.ferrule;

/** Whose code does the work of a {@link CudaBlas}. */
public enum Vendor {
  /** Ferrule's own, on the CPU. */
  FERRULE,
  /** NVIDIA's. */
  CUBLAS
}

package dev.ferrule;

/** NVIDIA's generations of GPU, oldest first. */
public enum Architecture {
  /** Compute capability 5.0. */
  MAXWELL(50),
  /** Compute capability 6.0. */
  PASCAL(60),
  /** Compute capability 7.0. */
  VOLTA(70),
  /** Compute capability 7.5. */
  TURING(75),
  /** Compute capability 8.0. */
  AMPERE(80),
  /** Compute capability 8.9. */
  ADA(89),
  /** Compute capability 9.0. */
  HOPPER(90),
  /** Compute capability 10.0. */
  BLACKWELL(100);

  /** Ten times the first compute capability. */
  final int capability;

  Architecture(int capability) {
    this.capability = capability;
  }
}

package dev.ferrule;

/** What is on the diagonal of a triangular matrix. */
public enum Diagonal {
  /** The stored values. */
  NON_UNIT,
  /** Ones. The stored values are not read. */
  UNIT
}

package dev.ferrule;

/** Where the symmetric or triangular matrix stands in a product. */
public enum Side {
  /** {@code a * b}. */
  LEFT,
  /** {@code b * a}. */
  RIGHT
}

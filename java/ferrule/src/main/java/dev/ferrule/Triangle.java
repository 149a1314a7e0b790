package dev.ferrule;

/** The half of a square matrix, as its view shows it, that holds the values. */
public enum Triangle {
  /** The diagonal and what is above it. */
  UPPER,
  /** The diagonal and what is below it. */
  LOWER
}

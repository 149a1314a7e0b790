package dev.ferrule;

/** The order of a matrix's elements in memory. */
public enum Layout {
  /** Row after row, as in C, NumPy and PyTorch. */
  ROW_MAJOR,
  /** Column after column, as in Fortran, Breeze and Spark. */
  COLUMN_MAJOR
}

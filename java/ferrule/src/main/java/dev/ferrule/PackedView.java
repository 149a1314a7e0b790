package dev.ferrule;

/** One triangle of a square matrix, stored with no gaps; see {@link VectorView#asPacked}. */
public final class PackedView {
  final VectorView elements;
  final long order;
  final boolean lower;
  final boolean rowMajor;

  PackedView(VectorView elements, long order, boolean lower, boolean rowMajor) {
    this.elements = elements;
    this.order = order;
    this.lower = lower;
    this.rowMajor = rowMajor;
  }

  /** Returns the same elements with rows and columns swapped, and so as the other triangle. */
  public PackedView transpose() {
    return new PackedView(elements, order, !lower, !rowMajor);
  }

  @Override
  public String toString() {
    return "PackedView(%dx%d, %s)".formatted(order, order, lower ? "LOWER" : "UPPER");
  }
}

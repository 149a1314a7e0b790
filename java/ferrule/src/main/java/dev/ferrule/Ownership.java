package dev.ferrule;

/** Who frees an array's memory. */
public enum Ownership {
  /** Ferrule allocated it, and closing gives it back to the pool. */
  POOLED,
  /** It came from {@link Allocator#wrapOwned}, and closing calls its deleter. */
  OWNED,
  /** It came from {@link Allocator#wrapBorrowed}, and closing leaves it alone. */
  BORROWED
}

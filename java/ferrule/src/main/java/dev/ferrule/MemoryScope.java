package dev.ferrule;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;

/**
 * An allocator that closes all that was made through it. Threads may share one.
 *
 * <pre>{@code
 * try (MemoryScope scope = memory.newScope()) {
 *   CudaArray x = scope.upload(input), y = scope.zeros(DataType.FLOAT32, rows);
 *   blas.gemv(1, weights, x.vector(), 0, y.vector());
 *   return scope.keep(y);
 * }
 * }</pre>
 */
public final class MemoryScope extends Allocator implements AutoCloseable {
  private static final int FIRST_SWEEP = 64;

  /** Guards itself and the two fields below. */
  private final Set<NativeArray> arrays = Collections.newSetFromMap(new IdentityHashMap<>(8));

  private int sweepAt = FIRST_SWEEP;
  private volatile boolean closed;

  MemoryScope(CudaStream stream) {
    super(stream);
  }

  /**
   * Makes this scope responsible for an array from elsewhere, such as a {@link CudaArray#copy()}.
   *
   * @return the array
   * @throws IllegalStateException if this scope is closed; the array is then closed too
   */
  public <A extends NativeArray> A add(A array) {
    synchronized (arrays) {
      if (!closed) {
        // Arrays that were closed by hand must not pile up in a long-lived scope.
        if (arrays.size() >= sweepAt) {
          arrays.removeIf(NativeArray::isClosed);
          sweepAt = Math.max(FIRST_SWEEP, 2 * arrays.size());
        }
        arrays.add(Objects.requireNonNull(array, "array"));
        return array;
      }
    }
    array.close();
    throw closedException();
  }

  /**
   * Takes an array out of this scope, so that it outlives it. The caller closes it.
   *
   * @return the array
   * @throws IllegalArgumentException if the array is not in this scope, as a slice is not
   */
  public <A extends NativeArray> A keep(A array) {
    array.checkOpen();
    synchronized (arrays) {
      if (!arrays.remove(array)) {
        throw closed
            ? closedException()
            : new IllegalArgumentException("keep: the array is not in this scope");
      }
    }
    return array;
  }

  /** Closes every array that is still in this scope. Closing again does nothing. */
  @Override
  public void close() {
    List<NativeArray> left;
    synchronized (arrays) {
      closed = true;
      left = List.copyOf(arrays);
      arrays.clear();
    }
    left.forEach(NativeArray::close);
  }

  @Override
  long openStream() {
    if (closed) {
      throw closedException();
    }
    return super.openStream();
  }

  @Override
  <A extends NativeArray> A made(A array) {
    return add(array);
  }

  private static IllegalStateException closedException() {
    return new IllegalStateException("the scope is closed");
  }
}

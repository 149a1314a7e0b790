package dev.ferrule;

/**
 * An expression that is computed for each element, from {@link CudaKernels#elementwise}.
 *
 * <pre>{@code
 * ElementwiseKernel mix = kernels.elementwise("t * a + (1 - t) * b", "t", "a", "b");
 * mix.apply(average, 0.1f, sample, average);
 * }</pre>
 *
 * <p>An input is a boxed number, a {@code Boolean}, or an array or view of the output's shape, of
 * any type. It may be the output itself, but must not otherwise overlap it. The expression sees
 * each in its own C type, with FLOAT16 and BFLOAT16 as {@code float}, and C's rules convert the
 * result to the output's type. So give {@code 0.1f}, not {@code 0.1}, unless you want double
 * precision.
 */
public final class ElementwiseKernel extends CudaResource {
  private final CudaStream stream;

  ElementwiseKernel(CudaStream stream, long handle) {
    super(handle);
    this.stream = stream;
  }

  /**
   * Queues the computation on the stream that this kernel was made on.
   *
   * @throws IllegalArgumentException if the inputs do not fit, or with NVRTC's log if the
   *     expression does not compile for their types
   */
  public void apply(View output, Object... inputs) {
    queue(stream, output, inputs);
  }

  /** As {@link #apply(View, Object...)}, into all of an array. */
  public void apply(CudaArray output, Object... inputs) {
    queue(stream, output.all(), inputs);
  }

  /** As {@link #apply(View, Object...)}, on another stream. */
  public void apply(CudaStream stream, View output, Object... inputs) {
    stream.openId();
    queue(stream, output, inputs);
  }

  /** As {@link #apply(CudaArray, Object...)}, on another stream. */
  public void apply(CudaStream stream, CudaArray output, Object... inputs) {
    apply(stream, output.all(), inputs);
  }

  private void queue(CudaStream stream, View output, Object[] inputs) {
    boolean onHeap = output.heap != null;
    for (Object input : inputs) {
      onHeap |= input instanceof View view && view.heap != null;
    }
    if (onHeap) {
      queueOnCopies(stream, output, inputs.clone());
      return;
    }
    long[] words = KernelArguments.pack(inputs, true);
    Backstop.keeping(inputs, () -> Native.apply(stream.id, this, output.open(), words));
  }

  private void queueOnCopies(CudaStream stream, View output, Object[] inputs) {
    try (MemoryScope scope = new CudaMemoryManager(stream).newScope()) {
      for (int index = 0; index < inputs.length; index++) {
        if (inputs[index] instanceof View view && view.heap != null) {
          MatrixView copy = like(view, scope);
          copy.copyFrom(view);
          inputs[index] = copy;
        }
      }
      View target = output.heap == null ? output : like(output, scope);
      queue(stream, target, inputs);
      output.copyFrom(target, stream);
    }
  }

  private static MatrixView like(View view, MemoryScope scope) {
    Layout layout = view.rowStride == 1 ? Layout.COLUMN_MAJOR : Layout.ROW_MAJOR;
    return scope
        .uninitialized(view.type(), view.rows * view.columns)
        .matrix(view.rows, view.columns, layout);
  }
}

package dev.ferrule;

import static java.util.Objects.requireNonNull;

/**
 * Makes kernels from your own CUDA code. It costs nothing to make.
 *
 * <pre>{@code
 * var kernels = new CudaKernels();
 * ElementwiseKernel relu = kernels.elementwise("fmaxf(x + bias, 0)", "x", "bias");
 * relu.apply(output, input, 0.5f);
 * }</pre>
 *
 * <p><b>Unchecked:</b> a kernel can reach any of the GPU's memory, and one that reads or writes
 * where it may not makes the device throw {@link CudaFatalException} from then on. On the CPU each
 * method throws {@link UnsupportedOperationException}. Compiling needs NVRTC, and throws {@link
 * CudaUnavailableException} without it; {@link CudaCompiler} describes the cache.
 */
public final class CudaKernels {
  private final CudaStream stream;

  /** Makes kernels for the default stream of the default device. */
  public CudaKernels() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Makes kernels for the default stream of a device. */
  public CudaKernels(Device device) {
    this(device.defaultStream());
  }

  /** Makes kernels that run on a stream, unless a call names another. */
  public CudaKernels(CudaStream stream) {
    this.stream = requireNonNull(stream, "stream");
  }

  /**
   * Compiles CUDA C for this GPU and loads it.
   *
   * @param options NVRTC's, such as {@code -DTILE=32} or {@code --use_fast_math}
   * @throws IllegalArgumentException with NVRTC's log, if the source or an option is wrong
   */
  public KernelModule compile(String source, String... options) {
    return new KernelModule(
        stream,
        Native.compileModule(
            stream.openId(), requireNonNull(source), CudaCompiler.checked(options)));
  }

  /**
   * Loads the contents of a PTX, cubin or fat binary file. It needs no NVRTC.
   *
   * @throws IllegalArgumentException with the driver's log, if the code is damaged or is for
   *     another GPU
   */
  public KernelModule load(byte[] code) {
    return new KernelModule(stream, Native.load(stream.openId(), requireNonNull(code)));
  }

  /**
   * Returns a kernel that computes a CUDA C expression for each element. It is compiled when it is
   * first applied, so that is when an error in the expression is thrown.
   *
   * @param inputs the names that the expression uses, in the order in which they will be given
   * @throws IllegalArgumentException if a name is repeated or is not a C identifier
   */
  public ElementwiseKernel elementwise(String expression, String... inputs) {
    return new ElementwiseKernel(
        stream,
        Native.elementwise(
            stream.openId(), requireNonNull(expression), CudaCompiler.checked(inputs)));
  }
}

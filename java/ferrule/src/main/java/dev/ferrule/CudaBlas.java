package dev.ferrule;

import java.util.Objects;

/**
 * BLAS on views, which carry their own shapes and layouts. It costs nothing to make.
 *
 * <pre>{@code
 * var blas = new CudaBlas();
 * blas.gemm(1, a.matrix(2, 3), b.matrix(3, 2), 0, c.matrix(2, 2));
 * float[] product = c.toFloatArray();
 * }</pre>
 *
 * <p>A call's operands are on this object's device, and are all FLOAT32 or all FLOAT64; scalars are
 * rounded to that type. An output must not overlap an input, but may be another block of the same
 * array. With a {@code beta} of 0 the output is not read, and with an {@code alpha} of 0 the inputs
 * are not. On a GPU that has no cuBLAS, each method throws {@link CudaUnavailableException}.
 */
public final class CudaBlas {
  private final CudaStream stream;

  /** Makes a BLAS for the default stream of the default device. */
  public CudaBlas() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Makes a BLAS for the default stream of a device. */
  public CudaBlas(Device device) {
    this(device.defaultStream());
  }

  /** Makes a BLAS for a stream. */
  public CudaBlas(CudaStream stream) {
    this.stream = Objects.requireNonNull(stream, "stream");
  }

  /** Returns the device that does the work. */
  public Device device() {
    return stream.device();
  }

  /** Returns the stream that the work is queued on. */
  public CudaStream stream() {
    return stream;
  }

  /** Queues {@code c = alpha * a * b + beta * c}. */
  public void gemm(double alpha, MatrixView a, MatrixView b, double beta, MatrixView c) {
    Native.gemm(stream.openId(), alpha, a.open(), b.open(), beta, c.open());
  }

  /** Queues {@code y = alpha * a * x + beta * y}. */
  public void gemv(double alpha, MatrixView a, VectorView x, double beta, VectorView y) {
    Native.gemv(stream.openId(), alpha, a.open(), x.open(), beta, y.open());
  }

  /** Queues {@code y += alpha * x}. The two may be the same vector. */
  public void axpy(double alpha, VectorView x, VectorView y) {
    Native.axpy(stream.openId(), alpha, x.open(), y.open());
  }

  /** Queues {@code x *= alpha}. Even 0 multiplies, so NaN stays; {@link View#fill} clears. */
  public void scal(double alpha, VectorView x) {
    Native.scal(stream.openId(), alpha, x.open());
  }

  /** Waits for the sum of the products of the elements of {@code x} and {@code y}. */
  public double dot(VectorView x, VectorView y) {
    return Native.dot(stream.openId(), x.open(), y.open());
  }

  /**
   * Waits for the Euclidean norm of {@code x}, which neither overflows nor underflows on the way.
   */
  public double nrm2(VectorView x) {
    return Native.nrm2(stream.openId(), x.open());
  }
}

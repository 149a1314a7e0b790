package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_FILL_MODE_UPPER;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.cublasSsyrk_v2;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.Triangle;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** The lower triangle of {@code x' x} for a tall, row-major FP32 matrix, and the wait for it. */
public class Gram extends GpuBenchmark {
  /** A million terms, added one by one in FP32, lose several digits. */
  private static final double LONG_SUMS = 1e-2;

  @Param("1000000")
  int rows;

  @Param("256")
  int columns;

  private MatrixView input;
  private MatrixView output;
  private FloatPointer x;
  private FloatPointer gram;

  @Setup
  public void allocate() {
    CudaArray values = Inputs.array(scope, DataType.FLOAT32, (long) rows * columns);
    CudaArray result = scope.zeros(DataType.FLOAT32, (long) columns * columns);
    input = values.matrix(rows, columns).transpose();
    output = result.matrix(columns, columns);
    x = new FloatPointer(peer.copyOf(values));
    gram = new FloatPointer(peer.copyOf(result));
    ferrule();
    peer();
    checkAgreement(result, gram, LONG_SUMS);
  }

  @Benchmark
  public void ferrule() {
    blas.syrk(Triangle.LOWER, 1, input, 0, output);
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    int n = columns;
    int triangle = CUBLAS_FILL_MODE_UPPER;
    Peer.check(
        cublasSsyrk_v2(
            Peer.BLAS, triangle, CUBLAS_OP_N, n, rows, Peer.ONE, x, n, Peer.ZERO, gram, n));
    Peer.synchronize();
  }
}

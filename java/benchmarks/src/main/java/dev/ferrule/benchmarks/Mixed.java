package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.CUBLAS_COMPUTE_32F;
import static org.bytedeco.cuda.global.cublas.CUBLAS_COMPUTE_32F_FAST_TF32;
import static org.bytedeco.cuda.global.cublas.CUBLAS_COMPUTE_32I;
import static org.bytedeco.cuda.global.cublas.CUBLAS_GEMM_DEFAULT;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_N;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.cublasGemmBatchedEx;
import static org.bytedeco.cuda.global.cublas.cublasGemmStridedBatchedEx;
import static org.bytedeco.cuda.global.cudart.CUDA_R_16BF;
import static org.bytedeco.cuda.global.cudart.CUDA_R_16F;
import static org.bytedeco.cuda.global.cudart.CUDA_R_32F;
import static org.bytedeco.cuda.global.cudart.CUDA_R_32I;
import static org.bytedeco.cuda.global.cudart.CUDA_R_8I;

import dev.ferrule.Activation;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.DataType;
import dev.ferrule.MatrixBatch;
import dev.ferrule.MatrixView;
import dev.ferrule.VectorView;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/**
 * {@code a * b'} for square, row-major matrices in another precision, in a batch or as a layer, and
 * the wait for it. For a layer the peer does only the product.
 */
public class Mixed extends GpuBenchmark {
  @Param("FLOAT16")
  String precision;

  @Param("64")
  int size;

  @Param("1")
  int count;

  @Param("NONE")
  Activation activation;

  @Param("false")
  boolean listed;

  private final List<List<MatrixView>> lists = new ArrayList<>();
  private final List<PointerPointer<?>> tables = new ArrayList<>();
  private final MatrixBatch[] batches = new MatrixBatch[3];
  private final MatrixView[] matrices = new MatrixView[3];
  private final Pointer[] pointers = new Pointer[3];
  private CudaBlas ours;
  private VectorView bias;
  private Pointer one;
  private Pointer zero;
  private int inputType;
  private int outputType;
  private int compute;

  static void addRows(List<Row> rows) {
    rows.add(
        new Row(
            "gemm FLOAT32 256, list of 100",
            0.95,
            Mixed.class,
            1,
            Map.of("precision", "FLOAT32", "size", 256, "count", 100, "listed", true)));
    for (String form :
        List.of(
            "FLOAT16 64 1 NONE",
            "FLOAT16 4096 1 NONE",
            "BFLOAT16 1000 1 NONE",
            "TF32 4096 1 NONE",
            "INT8 4096 1 NONE",
            "FLOAT32 8 20000 NONE",
            "FLOAT16 128 500 NONE",
            "FLOAT32 256 1 RELU",
            "FLOAT16 4096 1 RELU",
            "FLOAT16 4096 1 GELU_TANH",
            "FLOAT16 4096 1 GELU")) {
      String[] words = form.split(" ", -1);
      boolean layer = !words[3].equals("NONE");
      String name =
          (layer ? "linear " : "gemm ")
              + words[0]
              + " "
              + words[1]
              + (words[2].equals("1") ? "" : ", batch of " + words[2])
              + (layer ? " " + words[3] + ", against the product alone" : "");
      rows.add(
          new Row(
              name,
              layer ? 0 : 0.95,
              Mixed.class,
              1,
              Map.of(
                  "precision",
                  words[0],
                  "size",
                  words[1],
                  "count",
                  words[2],
                  "activation",
                  words[3])));
    }
  }

  @Setup
  public void allocate() {
    boolean tf32 = precision.equals("TF32");
    DataType type = tf32 ? DataType.FLOAT32 : DataType.valueOf(precision);
    boolean integers = type == DataType.INT8;
    int length = count * size * size;
    for (int i = 0; i < 3; i++) {
      CudaArray array =
          integers
              ? integers(i == 2 ? DataType.INT32 : type, length)
              : Inputs.array(scope, type, length);
      MatrixBatch batch = array.matrices(count, size, size);
      batches[i] = i == 1 ? batch.transpose() : batch;
      matrices[i] = (activation == Activation.NONE ? batches[i] : batch).get(0);
      pointers[i] = peer.copyOf(array);
      long first = pointers[i].address();
      long[] addresses =
          LongStream.range(0, count).map(k -> first + k * array.bytes() / count).toArray();
      tables.add(new PointerPointer<>(peer.copyOf(scope.upload(addresses))));
      lists.add(LongStream.range(0, count).mapToObj(batches[i]::get).toList());
    }
    ours = tf32 ? blas.withTf32() : blas;
    bias = Inputs.array(scope, type, size).vector();
    one = integers ? new IntPointer(1).put(1) : new FloatPointer(1).put(1);
    zero = new IntPointer(1).put(0);
    inputType =
        switch (type) {
          case INT8 -> CUDA_R_8I;
          case FLOAT16 -> CUDA_R_16F;
          case BFLOAT16 -> CUDA_R_16BF;
          default -> CUDA_R_32F;
        };
    outputType = integers ? CUDA_R_32I : inputType;
    compute =
        integers ? CUBLAS_COMPUTE_32I : tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }

  private CudaArray integers(DataType type, int length) {
    byte[] values = new byte[length];
    new Random(length).nextBytes(values);
    return scope.add(scope.upload(values).cast(type));
  }

  @Benchmark
  public void ferrule() {
    if (activation != Activation.NONE) {
      ours.linear(matrices[0], matrices[1], bias, activation, matrices[2]);
    } else if (listed) {
      ours.gemmBatched(1, lists.get(0), lists.get(1), 0, lists.get(2));
    } else if (count == 1) {
      ours.gemm(1, matrices[0], matrices[1], 0, matrices[2]);
    } else {
      ours.gemmBatched(1, batches[0], batches[1], 0, batches[2]);
    }
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    int n = size;
    long step = (long) n * n;
    Peer.check(
        listed
            ? cublasGemmBatchedEx(
                Peer.BLAS,
                CUBLAS_OP_T,
                CUBLAS_OP_N,
                n,
                n,
                n,
                one,
                tables.get(1),
                inputType,
                n,
                tables.get(0),
                inputType,
                n,
                zero,
                tables.get(2),
                outputType,
                n,
                count,
                compute,
                CUBLAS_GEMM_DEFAULT)
            : cublasGemmStridedBatchedEx(
                Peer.BLAS,
                CUBLAS_OP_T,
                CUBLAS_OP_N,
                n,
                n,
                n,
                one,
                pointers[1],
                inputType,
                n,
                step,
                pointers[0],
                inputType,
                n,
                step,
                zero,
                pointers[2],
                outputType,
                n,
                step,
                count,
                compute,
                CUBLAS_GEMM_DEFAULT));
    Peer.synchronize();
  }
}

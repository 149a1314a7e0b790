package dev.ferrule.benchmarks;

import static org.bytedeco.openblas.global.openblas_nolapack.CblasNoTrans;
import static org.bytedeco.openblas.global.openblas_nolapack.CblasRowMajor;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_dgemm;
import static org.bytedeco.openblas.global.openblas_nolapack.cblas_sgemm;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.MemoryScope;
import org.bytedeco.javacpp.DoublePointer;
import org.bytedeco.javacpp.FloatPointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The CPU backend against OpenBLAS, on the same memory and with every core open to each. */
@State(Scope.Benchmark)
public class CpuGemm {
  @Param("256")
  int size;

  @Param("FLOAT32")
  DataType type;

  private final CudaBlas blas = new CudaBlas(CudaRuntime.getInstance().cpu());
  private final MemoryScope scope = new CudaMemoryManager(blas.device()).newScope();
  private final MatrixView[] ours = new MatrixView[3];
  private final FloatPointer[] floats = new FloatPointer[3];
  private final DoublePointer[] doubles = new DoublePointer[3];

  @Setup
  public void allocate() {
    for (int i = 0; i < 3; i++) {
      CudaArray array = Inputs.array(scope, type, (long) size * size);
      ours[i] = array.matrix(size, size);
      floats[i] = new FloatPointer(Inputs.pointerTo(array));
      doubles[i] = new DoublePointer(floats[i]);
    }
  }

  @Benchmark
  public void ferrule() {
    blas.gemm(1, ours[0], ours[1], 0, ours[2]);
  }

  @Benchmark
  public void peer() {
    int n = size;
    if (type == DataType.FLOAT32) {
      cblas_sgemm(
          CblasRowMajor,
          CblasNoTrans,
          CblasNoTrans,
          n,
          n,
          n,
          1,
          floats[0],
          n,
          floats[1],
          n,
          0,
          floats[2],
          n);
    } else {
      cblas_dgemm(
          CblasRowMajor,
          CblasNoTrans,
          CblasNoTrans,
          n,
          n,
          n,
          1,
          doubles[0],
          n,
          doubles[1],
          n,
          0,
          doubles[2],
          n);
    }
  }

  @TearDown
  public void free() {
    scope.close();
  }
}

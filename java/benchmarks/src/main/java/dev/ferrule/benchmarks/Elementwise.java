package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaKernels;
import dev.ferrule.DataType;
import dev.ferrule.ElementwiseKernel;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** An expression of two arrays and a scalar, against a plain copy that moves as many bytes. */
public class Elementwise extends GpuBenchmark {
  @Param("FLOAT32")
  DataType type;

  @Param("1024")
  int length;

  /** 1 makes the operands misaligned. */
  @Param("0")
  int offset;

  private final ElementwiseKernel kernel =
      new CudaKernels(stream).elementwise("fmaxf(a * x + y, 0)", "a", "x", "y");
  private final CudaArray[] arrays = new CudaArray[3];
  private Runnable copy;

  @Setup
  public void allocate() {
    for (int i = 0; i < 3; i++) {
      arrays[i] = Inputs.array(scope, type, length).slice(offset, length - offset);
    }
    copy = peer.copier(scope, 3 * arrays[0].bytes());
  }

  @Benchmark
  public void ferrule() {
    kernel.apply(arrays[0], 2f, arrays[1], arrays[2]);
    stream.synchronize();
  }

  @Benchmark
  public void peerCopy() {
    copy.run();
  }

  @TearDown
  public void freeKernel() {
    kernel.close();
  }
}

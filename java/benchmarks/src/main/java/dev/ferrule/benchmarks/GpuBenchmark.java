package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.CudaStream;
import dev.ferrule.MemoryScope;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Both sides on the first GPU. All that they allocate through this is freed after the trial. */
@State(Scope.Benchmark)
public abstract class GpuBenchmark {
  /** More than FP32's rounding makes two products differ by, and less than TF32's does. */
  static final double ROUNDING = 5e-5;

  final CudaStream stream = CudaRuntime.getInstance().gpu(0).defaultStream();
  final CudaMemoryManager memory = new CudaMemoryManager(stream);
  final CudaBlas blas = new CudaBlas(stream);
  final MemoryScope scope = memory.newScope();
  final Peer peer = new Peer();

  /** Throws unless the peer's result on the device is near ours, relative to its norm. */
  final void checkAgreement(CudaArray ours, Pointer theirs, double tolerance) {
    try (CudaArray copy = memory.uninitialized(ours.type(), ours.length())) {
      stream.synchronize();
      Peer.copy(Inputs.pointerTo(copy), theirs, copy.bytes());
      checkAgreement(ours, copy, tolerance);
    }
  }

  /** The same for a copy of the peer's result, which it overwrites. */
  final void checkAgreement(CudaArray ours, CudaArray theirs, double tolerance) {
    double norm = blas.nrm2(theirs.vector());
    blas.axpy(-1, ours.vector(), theirs.vector());
    double difference = blas.nrm2(theirs.vector());
    // A result of a few elements may be small by cancellation.
    if (!(difference <= tolerance * (norm + 1))) {
      throw new IllegalStateException("The sides differ by " + difference + " in " + norm);
    }
  }

  @TearDown
  public void free() {
    stream.synchronize();
    scope.close();
    peer.close();
  }
}

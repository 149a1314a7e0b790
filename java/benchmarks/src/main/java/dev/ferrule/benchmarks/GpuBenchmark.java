package dev.ferrule.benchmarks;

import dev.ferrule.CudaBlas;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.CudaStream;
import dev.ferrule.MemoryScope;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Both sides on the first GPU. All that they allocate through this is freed after the trial. */
@State(Scope.Benchmark)
public abstract class GpuBenchmark {
  final CudaStream stream = CudaRuntime.getInstance().gpu(0).defaultStream();
  final CudaMemoryManager memory = new CudaMemoryManager(stream);
  final CudaBlas blas = new CudaBlas(stream);
  final MemoryScope scope = memory.newScope();
  final Peer peer = new Peer();

  @TearDown
  public void free() {
    stream.synchronize();
    scope.close();
    peer.close();
  }
}

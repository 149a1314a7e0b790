package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cudart.cudaGraphDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphExecDestroy;
import static org.bytedeco.cuda.global.cudart.cudaGraphInstantiate;
import static org.bytedeco.cuda.global.cudart.cudaGraphLaunch;
import static org.bytedeco.cuda.global.cudart.cudaStreamBeginCapture;
import static org.bytedeco.cuda.global.cudart.cudaStreamCaptureModeThreadLocal;
import static org.bytedeco.cuda.global.cudart.cudaStreamEndCapture;

import dev.ferrule.CudaBlas;
import dev.ferrule.CudaGraph;
import dev.ferrule.DataType;
import dev.ferrule.benchmarks.Products.Shape;
import org.bytedeco.cuda.cudart.CUgraphExec_st;
import org.bytedeco.cuda.cudart.CUgraph_st;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/**
 * A graph of 20 FP32 products and the wait for it, against the peer's plain calls or its own graph.
 */
public class Replay extends GpuBenchmark {
  private static final int CALLS = 20;

  @Param("64")
  String size;

  @Param("false")
  boolean peerHasGraph;

  private final CUgraphExec_st peerGraph = new CUgraphExec_st();
  private Products products;
  private CudaGraph graph;

  @Setup
  public void record() {
    products = new Products(this, DataType.FLOAT32, Shape.of(size));
    graph =
        CudaGraph.record(
            stream.device(), recording -> products.queue(new CudaBlas(recording), CALLS));
    var template = new CUgraph_st();
    Peer.check(cudaStreamBeginCapture(Peer.STREAM, cudaStreamCaptureModeThreadLocal));
    products.queueOnPeer(CALLS);
    Peer.check(cudaStreamEndCapture(Peer.STREAM, template));
    Peer.check(cudaGraphInstantiate(peerGraph, template, 0));
    Peer.check(cudaGraphDestroy(template));
  }

  @Benchmark
  public void ferrule() {
    graph.replay();
    stream.synchronize();
  }

  @Benchmark
  public void peer() {
    if (peerHasGraph) {
      Peer.check(cudaGraphLaunch(peerGraph, Peer.STREAM));
    } else {
      products.queueOnPeer(CALLS);
    }
    Peer.synchronize();
  }

  @TearDown
  public void freeGraphs() {
    graph.close();
    Peer.check(cudaGraphExecDestroy(peerGraph));
  }
}

package dev.ferrule.benchmarks;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.CudaGraph;
import dev.ferrule.CudaStream;
import dev.ferrule.DataType;
import dev.ferrule.PinnedBuffer;
import java.nio.FloatBuffer;
import java.util.Arrays;
import org.bytedeco.javacpp.Pointer;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.TearDown;

/** A 784-512-256-10 perceptron with ReLU, from a {@code float[]} to a {@code float[]}. */
public class Mlp extends GpuBenchmark {
  private static final int[] WIDTHS = {784, 512, 256, 10};

  @Param("1")
  int batch;

  float[] pixels;
  float[] scores;
  CudaArray input;
  CudaArray output;

  private final Layer[] layers = new Layer[WIDTHS.length - 1];
  private Staging toPeer;
  private Staging fromPeer;

  @Setup
  public void allocate() {
    pixels = Inputs.floats(batch * WIDTHS[0]);
    scores = new float[batch * WIDTHS[layers.length]];
    input = scope.uninitialized(DataType.FLOAT32, pixels.length);
    output = input;
    Pointer theirs = peer.device(input.bytes());
    toPeer = new Staging(peer, pixels, theirs);
    for (int i = 0; i < layers.length; i++) {
      layers[i] = new Layer(this, output, theirs, batch, WIDTHS[i + 1], i + 1 < layers.length);
      output = layers[i].ours;
      theirs = layers[i].theirs;
    }
    fromPeer = new Staging(peer, scores, theirs);
    checkAgreement(this::ferrule);
  }

  final void checkAgreement(Runnable ours) {
    peerNio();
    CudaArray theirs = scope.upload(scores);
    Arrays.fill(scores, 0);
    input.zero();
    output.zero();
    ours.run();
    checkAgreement(scope.upload(scores), theirs, ROUNDING);
  }

  final void queueLayers(CudaBlas on) {
    for (Layer layer : layers) {
      layer.queue(on);
    }
  }

  @Benchmark
  public void ferrule() {
    input.copyFrom(pixels);
    queueLayers(blas);
    output.copyTo(scores);
  }

  @Benchmark
  public void peerPointer() {
    runOnPeer(false);
  }

  @Benchmark
  public void peerNio() {
    runOnPeer(true);
  }

  private void runOnPeer(boolean nio) {
    toPeer.upload(nio);
    for (Layer layer : layers) {
      layer.queueOnPeer();
    }
    fromPeer.download(nio);
  }

  /** For a small batch, Ferrule also tries a graph: of the layers, or of the copies too. */
  public static class Small extends Mlp {
    private FloatBuffer request;
    private FloatBuffer reply;
    private CudaGraph layersOnly;
    private CudaGraph whole;

    @Override
    public void allocate() {
      super.allocate();
      PinnedBuffer in = scope.pinned(DataType.FLOAT32, pixels.length);
      PinnedBuffer out = scope.pinned(DataType.FLOAT32, scores.length);
      request = in.window().asFloatBuffer();
      reply = out.window().asFloatBuffer();
      layersOnly = CudaGraph.record(stream.device(), this::recordLayers);
      whole =
          CudaGraph.record(
              stream.device(),
              recording -> {
                input.copyFrom(in, recording);
                recordLayers(recording);
                output.copyTo(out, recording);
              });
      checkAgreement(this::ferruleGraphOfLayers);
      checkAgreement(this::ferruleWholeGraph);
    }

    private void recordLayers(CudaStream recording) {
      queueLayers(new CudaBlas(recording));
    }

    @Benchmark
    public void ferruleGraphOfLayers() {
      input.copyFrom(pixels);
      layersOnly.replay();
      output.copyTo(scores);
    }

    @Benchmark
    public void ferruleWholeGraph() {
      request.put(0, pixels);
      whole.replay();
      stream.synchronize();
      reply.get(0, scores);
    }

    @TearDown
    public void freeGraphs() {
      layersOnly.close();
      whole.close();
    }
  }
}

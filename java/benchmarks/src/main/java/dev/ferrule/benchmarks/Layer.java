package dev.ferrule.benchmarks;

import dev.ferrule.Activation;
import dev.ferrule.CudaArray;
import dev.ferrule.CudaBlas;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.VectorView;
import org.bytedeco.javacpp.Pointer;

/** The same FP32 layer with a bias, for each side. */
final class Layer {
  final CudaArray ours;
  final Pointer theirs;

  private final MatrixView input;
  private final MatrixView weights;
  private final VectorView bias;
  private final MatrixView output;
  private final Activation activation;
  private final Runnable peerCall;

  /** The two inputs are each side's, and {@code ours} and {@code theirs} are the outputs. */
  Layer(GpuBenchmark owner, CudaArray x, Pointer peerX, int batch, int outputs, boolean relu) {
    int inputs = (int) (x.length() / batch);
    CudaArray w = Inputs.array(owner.scope, DataType.FLOAT32, (long) outputs * inputs);
    CudaArray b = Inputs.array(owner.scope, DataType.FLOAT32, outputs);
    ours = owner.scope.uninitialized(DataType.FLOAT32, (long) batch * outputs);
    theirs = owner.peer.device(ours.bytes());
    input = x.matrix(batch, inputs);
    weights = w.matrix(outputs, inputs);
    bias = b.vector();
    output = ours.matrix(batch, outputs);
    activation = relu ? Activation.RELU : Activation.NONE;
    Pointer peerW = owner.peer.copyOf(w);
    var plan = new PeerLayer(owner.peer, batch, inputs, outputs, owner.peer.copyOf(b), relu);
    peerCall = () -> plan.queue(peerX, peerW, theirs);
  }

  void queue(CudaBlas blas) {
    blas.linear(input, weights, bias, activation, output);
  }

  void queueOnPeer() {
    peerCall.run();
  }
}

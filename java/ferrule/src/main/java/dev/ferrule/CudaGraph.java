package dev.ferrule;

import java.util.function.Consumer;

/**
 * Calls that are checked and recorded once, and replayed with one call.
 *
 * <pre>{@code
 * CudaGraph step = CudaGraph.record(stream -> new CudaBlas(stream).gemm(1, a, b, 0, c));
 * input.copyFrom(request);
 * step.replay();
 * }</pre>
 *
 * <p>A graph keeps alive all that its calls use, even what is closed afterwards. A replay reads the
 * arrays as they then are, and is ordered against other streams as a single call would be. Scalars
 * are fixed when they are recorded.
 */
public final class CudaGraph extends CudaResource {
  private final CudaStream stream;

  private CudaGraph(CudaStream stream, long handle) {
    super(handle);
    this.stream = stream;
  }

  /** As {@link #record(Device, Consumer)}, for the default device. */
  public static CudaGraph record(Consumer<CudaStream> block) {
    return record(CudaRuntime.getInstance().defaultDevice(), block);
  }

  /**
   * Runs {@code block} once, and records the work that it gives to the stream that it is handed,
   * without running that work. Work on any other stream runs as usual, and that includes the
   * methods of older arrays and kernels unless they are given this stream.
   *
   * <p>Allocating, compiling and getting constants happen once, now. A call that waits, returns a
   * value or copies to or from the heap cannot be recorded: it throws {@link IllegalStateException}
   * and the recording can go on. Copy through a {@link PinnedBuffer} instead. The stream is closed
   * when the block ends; what was made on it then uses the default stream.
   */
  public static CudaGraph record(Device device, Consumer<CudaStream> block) {
    CudaStream usual = device.defaultStream();
    long recorder = Native.startRecording(usual.id);
    var recording = new CudaStream(device, recorder, 0);
    try {
      block.accept(recording);
      return new CudaGraph(usual, Native.recordGraph(recorder));
    } finally {
      recording.endRecording(usual);
      Native.close(recorder);
    }
  }

  /** Queues the recorded work on the device's default stream. */
  public void replay() {
    Native.replay(stream.id, this);
  }

  /**
   * Queues the recorded work on a stream of the same device, which may be recording another graph.
   */
  public void replay(CudaStream stream) {
    Native.replay(stream.openId(), this);
  }
}

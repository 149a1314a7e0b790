package dev.ferrule.nd4j;

import java.nio.ByteBuffer;
import org.bytedeco.javacpp.BytePointer;
import org.nd4j.linalg.api.ndarray.INDArray;

/** The one way to reach an ND4J array's memory. */
final class OffHeap {
  private OffHeap() {}

  /**
   * Returns bytes from {@code offset} past the array's first element. The caller must keep the
   * array reachable while it uses them, since ND4J frees what is collected.
   */
  static ByteBuffer window(INDArray array, long offset, int bytes) {
    // ND4J's own NIO buffers are of a view's whole parent, and so fail if that is over 2 GiB.
    var start = new BytePointer(array.data().addressPointer());
    return start.getPointer(offset).capacity(bytes).asByteBuffer();
  }
}

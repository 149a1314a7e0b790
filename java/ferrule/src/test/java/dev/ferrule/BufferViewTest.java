package dev.ferrule;

import static dev.ferrule.Layout.COLUMN_MAJOR;
import static dev.ferrule.Layout.ROW_MAJOR;
import static dev.ferrule.MatrixView.ofBuffer;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Direct buffers as operands. */
class BufferViewTest {
  private final CudaBlas blas = new CudaBlas();

  private static FloatBuffer direct(float... values) {
    ByteBuffer bytes = ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder());
    return bytes.asFloatBuffer().put(0, values);
  }

  @Test
  void multipliesPitchedMatricesFromTheirPositions() {
    FloatBuffer a = direct(-1, 1, 2, 3, -1, 4, 5, 6).position(1);
    FloatBuffer b = direct(7, 9, 11, -1, -1, 8, 10, 12);
    FloatBuffer c = direct(1, 1, -1, 1, 1);
    blas.gemm(
        1,
        ofBuffer(a, 2, 3, 4, ROW_MAJOR),
        ofBuffer(b, 3, 2, 5, COLUMN_MAJOR),
        2,
        ofBuffer(c, 2, 2, 3, ROW_MAJOR));
    float[] result = new float[5];
    c.get(result);
    assertArrayEquals(new float[] {60, 66, -1, 141, 156}, result);
  }

  @Test
  void readsDoublesInTheBuffersOrder() {
    DoubleBuffer bigEndian = ByteBuffer.allocateDirect(24).asDoubleBuffer();
    double[] result = new double[2];
    MatrixView.ofHeap(result, 2, 1, ROW_MAJOR)
        .copyFrom(ofBuffer(bigEndian.put(0, new double[] {1, 2, 3}), 2, 1, 2, ROW_MAJOR));
    assertArrayEquals(new double[] {1, 3}, result);
  }

  @Test
  void anOutputMayInterleaveWithAnInputButNotOverlapIt() {
    FloatBuffer whole = direct(1, 2, 0, 0, 3, 4, 0, 0);
    MatrixView a = ofBuffer(whole, 2, 2, 4, ROW_MAJOR);
    MatrixView overlapping = ofBuffer(whole.slice(1, 7), 2, 2, 4, ROW_MAJOR);
    assertThrows(IllegalArgumentException.class, () -> blas.gemm(1, a, a, 0, overlapping));
    blas.gemm(1, a, a, 0, ofBuffer(whole.slice(2, 6), 2, 2, 4, ROW_MAJOR));
    float[] result = new float[8];
    whole.get(result);
    assertArrayEquals(new float[] {1, 2, 7, 10, 3, 4, 15, 22}, result);
  }

  @Test
  void refusesOtherBuffersAndShapesThatDoNotFit() {
    FloatBuffer six = direct(new float[6]);
    var argument = IllegalArgumentException.class;
    for (Buffer other :
        List.of(FloatBuffer.allocate(6), six.asReadOnlyBuffer(), ByteBuffer.allocateDirect(24))) {
      assertThrows(argument, () -> ofBuffer(other, 2, 3, 3, ROW_MAJOR));
    }
    assertThrows(argument, () -> ofBuffer(six, 2, 3, 2, ROW_MAJOR));
    assertThrows(argument, () -> ofBuffer(six, -2, 3, 3, ROW_MAJOR));
    var bounds = IndexOutOfBoundsException.class;
    assertThrows(bounds, () -> ofBuffer(six, 2, 3, 4, ROW_MAJOR));
    assertThrows(bounds, () -> ofBuffer(six, 7, 1, 7, COLUMN_MAJOR));
    assertThrows(bounds, () -> ofBuffer(six, 3, 2, Long.MAX_VALUE, ROW_MAJOR));
  }
}

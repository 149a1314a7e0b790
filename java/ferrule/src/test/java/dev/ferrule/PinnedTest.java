package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT64;
import static dev.ferrule.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class PinnedTest extends DeviceFixture {
  @AfterEach
  void everyWindowIsFreedOnceItIsUnreachable() throws InterruptedException {
    scope.close();
    collectUntil(() -> memory.pinnedStats().liveBytes() == 0);
    memory.trim();
    assertEquals(0, memory.pinnedStats().reservedBytes());
  }

  @Test
  void aWindowIsTheBuffersOwnMemory() {
    PinnedBuffer pinned = scope.pinned(FLOAT32, 3);
    CudaArray array = scope.uninitialized(FLOAT32, 3);
    FloatBuffer window = pinned.window().asFloatBuffer().put(0, new float[] {1, 2, 3});
    array.copyFrom(pinned);
    blas.scal(2, array.vector());
    array.slice(0, 2).copyTo(pinned.slice(1, 2));
    pinned.synchronize();
    assertEquals(FloatBuffer.wrap(new float[] {1, 2, 4}), window);
  }

  @Test
  void aCopyFromAnOverlappingWindowIsRefused() {
    PinnedBuffer pinned = scope.pinned(INT8, 9);
    pinned.copyFrom(new byte[] {1, 2, 3, 4, 5, 6, 7, 8, 9});
    assertRefused(
        IllegalArgumentException.class,
        () -> pinned.slice(3, 4).copyFrom(pinned.window().slice(0, 4)),
        "overlaps");
    pinned.slice(4, 4).copyFrom(pinned.window().slice(0, 4));
    assertArrayEquals(new byte[] {1, 2, 3, 4, 1, 2, 3, 4, 9}, pinned.toByteArray());
  }

  @Test
  void copiesDoNotWaitButTheHostsAccessDoes() {
    float[] values = randomFloats(4 * MIB);
    PinnedBuffer in = scope.pinned(FLOAT32, values.length);
    PinnedBuffer out = scope.pinned(FLOAT32, values.length);
    CudaArray array = scope.uninitialized(FLOAT32, values.length);
    in.copyFrom(values);
    keepBusy(device.defaultStream(), 200);
    array.copyFrom(in);
    out.copyFrom(array);
    assertEquals(!device.isGpu(), device.defaultStream().isIdle());
    in.copyFrom(new float[values.length]);
    assertEquals(FloatBuffer.wrap(values), out.window().asFloatBuffer());
  }

  @Test
  void aViewOfAWindowKeepsItsMemoryAfterTheBufferIsClosed() throws InterruptedException {
    PinnedBuffer pinned = memory.pinned(FLOAT32, 1000);
    long address = pinned.rawAddress();
    var view =
        new ArrayList<>(
            List.of(pinned.window().slice(4, 8).duplicate().asFloatBuffer().put(0, 42)));
    pinned.close();
    assertRefused(IllegalStateException.class, pinned::window, "closed");
    collectThoroughly();
    memory.trim();
    PinnedBuffer next = scope.pinned(FLOAT32, 1000);
    next.zero();
    next.synchronize();
    assertNotEquals(address, next.rawAddress());
    assertEquals(42, view.remove(0).get(0));
  }

  @Test
  void aClosedBuffersMemoryIsReusedOnlyAfterItsCopy() {
    CudaArray array = scope.uninitialized(FLOAT32, 2);
    keepBusy(device.defaultStream(), 40);
    try (PinnedBuffer pinned = memory.pinned(FLOAT32, 2)) {
      pinned.window().putFloat(1).putFloat(2);
      array.copyFrom(pinned);
    }
    scope.pinned(FLOAT32, 2).copyFrom(new float[] {8, 9});
    assertArrayEquals(new float[] {1, 2}, array.toFloatArray());
  }

  @Test
  void aBufferCanBeLargerThanTwoGibibytes() {
    long bytes = 2_384_040_000L;
    PinnedBuffer pinned = scope.pinned(INT64, bytes / 8);
    CudaArray array = scope.uninitialized(INT64, bytes / 8);
    assertRefused(IllegalArgumentException.class, pinned::window, "" + bytes, "slice");
    pinned.slice(bytes / 8 - 1, 1).window().putLong(0, -77);
    array.copyFrom(pinned);
    assertArrayEquals(new long[] {-77}, array.slice(bytes / 8 - 1, 1).toLongArray());
    assertEquals(bytes, memory.pinnedStats().liveBytes());
    assertEquals(0, scope.pinned(INT8, 0).window().capacity());
  }
}

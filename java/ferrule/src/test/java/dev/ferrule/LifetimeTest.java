package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class LifetimeTest extends DeviceFixture {
  @Test
  void aSliceOrAViewAloneKeepsItsArrayUntilItGoesToo() throws InterruptedException {
    long before = memory.stats().liveBytes();
    List<CudaArray> slice =
        new ArrayList<>(List.of(memory.upload(new float[] {1, 2, 3, 4}).slice(1, 3).slice(1, 2)));
    List<VectorView> view = new ArrayList<>(List.of(memory.upload(new float[] {3, 4}).vector()));
    collectThoroughly();
    scope.zeros(FLOAT32, 4).close();
    assertArrayEquals(new float[] {3, 4}, slice.remove(0).toFloatArray());
    assertEquals(5, blas.nrm2(view.remove(0)), 1e-6);
    collectUntil(() -> memory.stats().liveBytes() == before);
  }

  @Test
  void everyUseOfAClosedArrayThrows() {
    CudaArray array = memory.zeros(FLOAT32, 4);
    CudaArray slice = array.slice(0, 2);
    MatrixView matrix = array.matrix(2, 2);
    VectorView row = matrix.row(0);
    array.close();
    array.close();
    assertTrue(array.isClosed() && slice.isClosed());
    List<Executable> uses =
        List.of(
            array::toFloatArray,
            slice::toFloatArray,
            array::copy,
            array::vector,
            array::zero,
            array::rawAddress,
            array::releaseRawAddress,
            array::synchronize,
            matrix::transpose,
            () -> array.slice(0, 1),
            () -> blas.nrm2(row),
            () -> array.copyFrom(new float[4]),
            () -> scope.zeros(FLOAT32, 4).copyFrom(array));
    uses.forEach(use -> assertRefused(IllegalStateException.class, use, "closed"));
  }

  @Test
  void closingASliceAffectsOnlyThatSlice() {
    CudaArray array = scope.upload(new float[] {1, 2, 3});
    CudaArray slice = array.slice(1, 2);
    CudaArray inner = slice.slice(1, 1);
    VectorView view = slice.vector();
    slice.close();
    assertRefused(IllegalStateException.class, slice::toFloatArray);
    assertRefused(IllegalStateException.class, () -> blas.nrm2(view));
    assertArrayEquals(new float[] {1, 2, 3}, array.toFloatArray());
    assertArrayEquals(new float[] {3}, inner.toFloatArray());
  }

  @Test
  void closeRacingWithCopiesFreesOnceAndEachCopyCompletesOrThrows() throws Exception {
    record Round(CudaArray array, int value) {}
    MemoryStats before = memory.stats();
    var current = new AtomicReference<>(new Round(memory.upload(new int[] {0, 0}), 0));
    inParallel(
        8,
        thread -> {
          int[] seen = new int[2];
          for (int value = thread; value < 100_000; value += 8) {
            Round round = current.get();
            try {
              round.array.copyTo(seen);
              assertArrayEquals(new int[] {round.value, round.value}, seen);
            } catch (IllegalStateException e) {
              assertTrue(round.array.isClosed() || e.getMessage().contains("closed"));
            }
            round.array.close();
            current
                .getAndSet(new Round(memory.upload(new int[] {value, value}), value))
                .array
                .close();
          }
        });
    current.get().array.close();
    assertEquals(100_001, memory.stats().frees() - before.frees());
  }

  @Test
  void forgottenArraysAreReportedOpenAndThenCollected() throws InterruptedException {
    LeakReport before = memory.leakReport();
    List<CudaArray> forgotten = new ArrayList<>();
    for (int i = 1; i <= 3; i++) {
      forgotten.add(memory.uninitialized(FLOAT32, 100L * i));
    }
    scope.add(constants.getConstantBuffer(new int[] {1}, INT32));
    assertEquals(List.of(new LeakReport.Group(3, 2400, List.of())), memory.leakReport().open());
    assertTrue(memory.leakReport().toString().contains("3 arrays of 2400 bytes still open"));
    assertFalse(forgotten.stream().anyMatch(CudaArray::isClosed));
    forgotten.clear();
    collectUntil(
        () ->
            memory.leakReport().open().isEmpty()
                && memory.leakReport().count() == before.count() + 3);
    assertEquals(before.bytes() + 2400, memory.leakReport().bytes());
  }

  @Test
  void aBorrowedArrayUsesMemoryWithoutFreeingIt() {
    CudaArray owner = scope.upload(new int[] {1, 2, 3});
    owner.synchronize();
    try (CudaArray borrowed = memory.wrapBorrowed(owner.slice(1, 2).rawAddress(), INT32, 2)) {
      assertEquals(
          List.of(Ownership.POOLED, Ownership.BORROWED),
          List.of(owner.ownership(), borrowed.ownership()));
      assertRefused(IllegalStateException.class, borrowed::releaseRawAddress, "does not own");
      borrowed.fill(7);
    }
    assertArrayEquals(new int[] {1, 7, 7}, owner.toIntArray());
    assertRefused(IllegalArgumentException.class, () -> memory.wrapBorrowed(0, INT32, 1));
    assertRefused(
        IllegalArgumentException.class,
        () -> memory.wrapBorrowed(owner.rawAddress() + 1, INT32, 1),
        "aligned");
  }

  @Test
  void releasedMemoryOutlivesItsArrayAndAnOwnerDeletesItOnce() {
    long before = memory.stats().liveBytes();
    CudaArray array = memory.upload(new int[] {4, 5});
    assertRefused(
        IllegalStateException.class, () -> array.slice(0, 1).releaseRawAddress(), "slice");
    long address = array.releaseRawAddress();
    assertTrue(array.isClosed());
    assertEquals(before + 8, memory.stats().liveBytes());

    List<Long> deleted = new ArrayList<>();
    assertEquals(address, memory.wrapOwned(address, INT32, 2, deleted::add).releaseRawAddress());
    assertTrue(deleted.isEmpty());
    CudaArray owned = memory.wrapOwned(address, INT32, 2, memory::freeRawAddress);
    assertEquals(Ownership.OWNED, owned.ownership());
    assertArrayEquals(new int[] {4, 5}, owned.toIntArray());
    owned.close();
    owned.close();
    assertEquals(before, memory.stats().liveBytes());
    assertRefused(
        IllegalArgumentException.class, () -> memory.freeRawAddress(address), "already freed");
  }

  @Test
  void aDeleterThatThrowsDoesNotFailTheClose() {
    CudaArray owner = scope.zeros(INT32, 1);
    CudaArray owned = memory.wrapOwned(owner.rawAddress(), INT32, 1, memory::freeRawAddress);
    owned.close();
    assertTrue(owned.isClosed());
    assertFalse(owner.isClosed());
  }
}

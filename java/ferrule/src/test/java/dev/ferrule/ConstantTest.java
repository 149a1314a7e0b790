package dev.ferrule;

import static dev.ferrule.DataType.BFLOAT16;
import static dev.ferrule.DataType.BOOL;
import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.DataType.INT64;
import static dev.ferrule.DataType.INT8;
import static dev.ferrule.DataType.UINT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class ConstantTest extends DeviceFixture {
  @BeforeEach
  void startEmpty() {
    constants.purgeConstants();
  }

  private CudaArray held(CudaArray constant) {
    return scope.add(constant);
  }

  @Test
  void equalTypeAndBitsShareMemoryWhateverTheyWereMadeFrom() {
    long address = held(constants.getConstantBuffer(new int[] {1, 0}, FLOAT32)).rawAddress();
    assertEquals(
        address, held(constants.getConstantBuffer(new long[] {1, 0}, FLOAT32)).rawAddress());
    assertEquals(
        address, held(constants.getConstantBuffer(new float[] {1, 0}, FLOAT32)).rawAddress());
    assertEquals(
        address,
        held(constants.getConstantBuffer(new double[] {1 + 1e-12, 0}, FLOAT32)).rawAddress());
    assertEquals(
        address,
        held(new CudaConstantHandler(device)
                .getConstantBuffer(new boolean[] {true, false}, FLOAT32))
            .rawAddress());
    assertEquals(8, constants.getCachedBytes());
  }

  @Test
  void keysThatAWeakerComparisonWouldConfuseEachGetTheirOwnValue() {
    float otherNan = Float.intBitsToFloat(0x7fc00001);
    for (float value : new float[] {0f, -0f, Float.NaN, otherNan}) {
      float got = held(constants.getConstantBuffer(new float[] {value}, FLOAT32)).toFloatArray()[0];
      assertEquals(Float.floatToRawIntBits(value), Float.floatToRawIntBits(got));
    }
    // The same bits as 0f, then the same bytes as one long, then two arrays with one hashCode.
    assertEquals(INT32, held(constants.getConstantBuffer(new int[] {0}, INT32)).type());
    for (long[] values :
        new long[][] {{0}, {0, 0}, {}, {0, 31}, {1, 0}, {1L << 53}, {(1L << 53) + 1}}) {
      assertArrayEquals(values, held(constants.getConstantBuffer(values, INT64)).toLongArray());
    }
    assertArrayEquals(
        new int[2], held(constants.getConstantBuffer(new int[2], INT32)).toIntArray());
    assertEquals(13, constants.stats().entries());
  }

  @Test
  void shortAndLongArraysOfIntegersKeepEveryValue() {
    for (int length = 0; length < 20; length++) {
      int[] ints = random.ints(length).toArray();
      long[] longs = random.longs(length).toArray();
      assertArrayEquals(ints, held(constants.getConstantBuffer(ints, INT32)).toIntArray());
      assertArrayEquals(longs, held(constants.getConstantBuffer(longs, INT64)).toLongArray());
    }
  }

  @Test
  void floatingPointTargetsRoundOnce() {
    assertArrayEquals(
        new float[] {2050},
        held(constants.getConstantBuffer(new double[] {2049 + 1e-9}, FLOAT16)).toFloatArray());
    long justOverATie = (1L << 60) + (1L << 52) + 1;
    assertArrayEquals(
        new float[] {0x1.02p60f},
        held(constants.getConstantBuffer(new long[] {justOverATie}, BFLOAT16)).toFloatArray());
  }

  @Test
  void aValueThatAnIntegerTargetCannotHoldIsRefusedWithItsIndex() {
    List<Executable> calls =
        List.of(
            () -> constants.getConstantBuffer(new int[] {127, -128, 128}, INT8),
            () -> constants.getConstantBuffer(new int[] {255, 0, -1}, UINT8),
            () -> constants.getConstantBuffer(new long[] {0, 1, 2}, BOOL),
            () -> constants.getConstantBuffer(new long[] {0, 1, 1L << 31}, INT32),
            () -> constants.getConstantBuffer(new float[] {-0f, 1, 1.5f}, INT32),
            () -> constants.getConstantBuffer(new float[] {0, 1, Float.NaN}, INT32),
            () -> constants.getConstantBuffer(new double[] {0, -0x1p63, 0x1p63}, INT64));
    calls.forEach(
        call -> assertRefused(IllegalArgumentException.class, call, "cannot hold", "index 2"));
    assertEquals(0, constants.getCachedBytes());
  }

  @Test
  void aConstantIsReadOnlyAndIndependentOfItsSource() {
    float[] values = {3, 4};
    CudaArray constant = held(constants.getConstantBuffer(values, FLOAT32));
    values[0] = 0;
    List<Executable> writes =
        List.of(
            constant::zero,
            () -> constant.copyFrom(values),
            () -> constant.slice(0, 1).fill(1),
            () -> constant.copyFrom(scope.zeros(FLOAT32, 2)),
            () -> blas.scal(2, constant.vector()));
    writes.forEach(write -> assertRefused(UnsupportedOperationException.class, write, "read-only"));
    assertRefused(IllegalStateException.class, constant::releaseRawAddress, "constant");
    assertEquals(5, blas.nrm2(constant.vector()), 1e-6);
    assertTrue(constant.isReadOnly());
    assertFalse(held(constant.copy()).isReadOnly());
  }

  @Test
  void closingNeitherEvictsNorHarmsAnotherHolder() {
    ConstantStats before = constants.stats();
    CudaArray other = held(constants.getConstantBuffer(new int[] {9}, INT32));
    for (int i = 0; i < 3; i++) {
      constants.getConstantBuffer(new int[] {9}, INT32).close();
    }
    assertArrayEquals(new int[] {9}, other.toIntArray());
    assertEquals(
        new ConstantStats(
            4, 1, before.limitBytes(), before.hits() + 3, before.misses() + 1, before.evictions()),
        constants.stats());
  }

  @Test
  void aMillionConstantsStayWithinTheLimitAndSpareTheHeldAndTheUseful() {
    memory.trim();
    constants.setCacheLimit(MIB);
    ConstantStats before = constants.stats();
    CudaArray evicted = held(constants.getConstantBuffer(new long[] {-1, -1}, INT64));
    for (long i = 0; i < 1_000_000; i++) {
      constants.getConstantBuffer(new long[] {i, ~i}, INT64).close();
      if (i % 500 == 0) {
        constants.getConstantBuffer(new long[] {-2}, INT64).close();
        assertTrue(constants.getCachedBytes() <= MIB);
      }
    }
    ConstantStats after = constants.stats();
    assertEquals(
        1999, after.hits() - before.hits(), "hits on the one that was used again and again");
    assertEquals(
        after.misses() - before.misses() - after.entries(), after.evictions() - before.evictions());
    assertTrue(memory.stats().reservedBytes() <= 32 * MIB);
    assertArrayEquals(new long[] {-1, -1}, evicted.toLongArray());
  }

  @Test
  void aConstantLargerThanTheCacheWorksUncached() {
    constants.setCacheLimit(MIB);
    double[] values = random.doubles(MIB).toArray();
    assertArrayEquals(values, held(constants.getConstantBuffer(values, FLOAT64)).toDoubleArray());
    assertEquals(0, constants.getCachedBytes());
  }

  @Test
  void purgingFreesWhatNobodyHolds() {
    memory.trim();
    long before = memory.stats().reservedBytes();
    for (int length : new int[] {3, 5 * MIB}) {
      constants.getConstantBuffer(new float[length], FLOAT32).close();
      constants.getConstantBuffer(new float[length], FLOAT32).close();
    }
    assertEquals(12 + 20 * MIB, constants.getCachedBytes());
    constants.purgeConstants();
    memory.trim();
    assertEquals(
        List.of(0L, before), List.of(constants.getCachedBytes(), memory.stats().reservedBytes()));
  }

  @Test
  void theCacheGivesWayToArraysButAHeldConstantStays() {
    memory.setDeviceLimit(64 * MIB);
    CudaArray kept = held(constants.getConstantBuffer(new int[] {5}, INT32));
    for (int i = 0; i < 10; i++) {
      constants.getConstantBuffer(random.ints(MIB).toArray(), INT32).close();
    }
    scope.zeros(INT8, 30 * MIB);
    assertEquals(0, constants.getCachedBytes());
    assertArrayEquals(new int[] {5}, kept.toIntArray());
  }

  @Test
  void smallConstantsArePackedTogether() {
    var pages =
        IntStream.range(0, 100)
            .mapToLong(
                i -> held(constants.getConstantBuffer(new int[] {i}, INT32)).rawAddress() / 512);
    assertTrue(
        pages.distinct().count() <= 10, "ordinary arrays would take 100 blocks of 512 bytes");
  }

  @Test
  void aMovedArraysAddressKeepsItsContentsThroughEvictionUntilThePurge() {
    CudaArray array = scope.upload(new int[] {1, 2, 3});
    long address = constants.moveToConstantSpace(array);
    assertEquals(address, constants.moveToConstantSpace(array));
    array.fill(9);
    assertTrue(address != constants.moveToConstantSpace(array));
    constants.setCacheLimit(0);
    memory.trim();
    held(constants.getConstantBuffer(new int[] {4, 5, 6}, INT32));
    assertArrayEquals(new int[] {1, 2, 3}, scope.wrapBorrowed(address, INT32, 3).toIntArray());
  }

  @Test
  void aFullConstantSpaceThrowsUntilItIsPurged() {
    CudaArray array = scope.uninitialized(INT8, 5 * MIB);
    for (int value = 0; value < 3; value++) {
      array.fill(value);
      constants.moveToConstantSpace(array);
    }
    array.fill(3);
    assertRefused(
        CudaOutOfMemoryException.class,
        () -> constants.moveToConstantSpace(array),
        "constant space",
        "16777216");
    constants.purgeConstants();
    assertEquals(
        3, scope.wrapBorrowed(constants.moveToConstantSpace(array), INT8, 1).toByteArray()[0]);
    assertRefused(
        CudaOutOfMemoryException.class,
        () -> constants.moveToConstantSpace(scope.uninitialized(INT8, 17 * MIB)));
  }

  @Test
  void relocatingGivesTheSameConstantOnThisDevice() {
    float[] values = {1.5f, -2};
    CudaArray elsewhere =
        held(new CudaConstantHandler(runtime.cpu()).getConstantBuffer(values, FLOAT16));
    CudaArray here = held(constants.relocateConstantSpace(elsewhere));
    assertEquals(
        List.of(device, FLOAT16, true), List.of(here.device(), here.type(), here.isReadOnly()));
    assertArrayEquals(values, here.toFloatArray());
    assertEquals(
        here.rawAddress(), held(constants.getConstantBuffer(values, FLOAT16)).rawAddress());
    assertEquals(here.rawAddress(), held(constants.relocateConstantSpace(here)).rawAddress());
  }

  @Test
  void threadsOnTheirOwnStreamsAllGetOneCopy() throws Exception {
    Set<Long> addresses = ConcurrentHashMap.newKeySet();
    inParallel(
        8,
        thread -> {
          try (CudaStream stream = device.newStream()) {
            for (int value = 0; value < 300; value++) {
              try (CudaArray constant =
                  new CudaConstantHandler(stream).getConstantBuffer(new int[] {value}, INT32)) {
                addresses.add(constant.rawAddress());
                assertArrayEquals(new int[] {value}, constant.toIntArray());
              }
            }
          }
        });
    assertEquals(300, addresses.size());
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.BFLOAT16;
import static dev.ferrule.DataType.BOOL;
import static dev.ferrule.DataType.FLOAT16;
import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.DataType.UINT8;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.CharBuffer;
import java.nio.FloatBuffer;
import java.nio.ReadOnlyBufferException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TransferTest extends DeviceFixture {
  @ParameterizedTest
  @ValueSource(ints = {0, 1, 256, 257, 4097, MIB / 8, MIB / 8 + 1, 3 * MIB + 7})
  void everyPrimitiveTypeComesBackAsItWent(int length) {
    long[] longs = random.longs(length).toArray();
    int[] ints = random.ints(length).toArray();
    double[] doubles = random.doubles(length).toArray();
    float[] floats = randomFloats(length);
    short[] shorts = new short[length];
    byte[] bytes = new byte[length];
    boolean[] flags = new boolean[length];
    for (int i = 0; i < length; i++) {
      shorts[i] = (short) ints[i];
      bytes[i] = (byte) longs[i];
      flags[i] = ints[i] < 0;
    }
    assertArrayEquals(longs, scope.upload(longs).toLongArray());
    assertArrayEquals(ints, scope.upload(ints).toIntArray());
    assertArrayEquals(doubles, scope.upload(doubles).toDoubleArray());
    assertArrayEquals(floats, scope.upload(floats).toFloatArray());
    assertArrayEquals(shorts, scope.upload(shorts).toShortArray());
    assertArrayEquals(bytes, scope.upload(bytes).toByteArray());
    assertArrayEquals(bytes, scope.upload(bytes, UINT8).toByteArray());
    assertArrayEquals(flags, scope.upload(flags).toBooleanArray());
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 50_000, 5 * MIB, 50 * MIB + 1})
  void theSourceMayChangeAsSoonAsTheCallReturns(int length) {
    int[] values = random.ints(length).toArray();
    int[] original = values.clone();
    keepBusy(device.defaultStream(), 20);
    CudaArray array = scope.upload(values);
    Arrays.fill(values, -1);
    array.copyTo(values);
    assertArrayEquals(original, values);
    assertTrue(memory.pinnedStats().overheadBytes() <= 128 * MIB);
  }

  @ParameterizedTest
  @ValueSource(ints = {5, 6000, MIB})
  void aRangeTouchesNothingBesideIt(int length) {
    float[] source = randomFloats(length + 5);
    CudaArray array = scope.zeros(FLOAT32, length + 3L);
    array.slice(1, length).copyFrom(source, 2);
    float[] expected = new float[length + 3];
    System.arraycopy(source, 2, expected, 1, length);
    assertArrayEquals(expected, array.toFloatArray());
    float[] target = new float[length + 3];
    array.slice(1, length).copyTo(target, 1);
    assertArrayEquals(expected, target);
  }

  @Test
  void mismatchesAreRefusedWithTheirNumbersAndChangeNothing() {
    CudaArray array = scope.upload(new float[] {1, 2, 3});
    assertRefused(
        IllegalArgumentException.class,
        () -> array.copyFrom(new float[4]),
        "upload",
        "4 elements",
        "has 3");
    assertRefused(
        IllegalArgumentException.class, () -> array.copyTo(new float[2]), "download", "2 elements");
    assertRefused(
        IllegalArgumentException.class, () -> array.copyFrom(new int[3]), "INT32", "FLOAT32");
    assertRefused(
        IllegalArgumentException.class,
        () -> array.copyFrom(ByteBuffer.allocate(11)),
        "11 bytes",
        "12");
    assertRefused(
        IllegalArgumentException.class, () -> array.copyFrom(CharBuffer.allocate(3)), "CharBuffer");
    assertRefused(
        IllegalArgumentException.class, () -> memory.upload(new float[3], INT32), "INT32");
    assertRefused(
        IllegalArgumentException.class,
        () -> memory.upload(ByteBuffer.allocate(7), INT32),
        "7 bytes");
    assertRefused(IndexOutOfBoundsException.class, () -> array.copyFrom(new float[4], 2));
    assertRefused(IndexOutOfBoundsException.class, () -> array.copyTo(new float[4], -1));
    assertRefused(IndexOutOfBoundsException.class, () -> array.slice(2, Long.MAX_VALUE));
    assertRefused(NullPointerException.class, () -> array.copyFrom((float[]) null));
    assertRefused(
        ReadOnlyBufferException.class,
        () -> array.copyTo(FloatBuffer.allocate(3).asReadOnlyBuffer()));
    assertArrayEquals(new float[] {1, 2, 3}, array.toFloatArray());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 7, 300_007})
  void rowsGoOneAfterAnother(int width) {
    float[][] rows = new float[1_000_000 / width][];
    Arrays.setAll(rows, row -> randomFloats(width));
    CudaArray array = scope.upload(rows);
    assertArrayEquals(rows[2], array.slice(2L * width, width).toFloatArray());
    float[][] back = new float[rows.length][width];
    array.copyTo(back);
    assertArrayEquals(rows, back);
  }

  @Test
  void raggedOrMissingRowsAreRefused() {
    assertRefused(
        IllegalArgumentException.class,
        () -> memory.upload(new float[][] {{1, 2}, {3}}),
        "row 1 has 1");
    assertRefused(
        NullPointerException.class, () -> memory.upload(new double[][] {{1}, null}), "row 1");
    assertEquals(0, scope.upload(new float[3][0]).length());
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 700_001})
  void everyKindOfFloatBufferHoldsValues(int length) {
    float[] values = randomFloats(length);
    int bytes = 4 * (length + 2) + 1;
    for (FloatBuffer buffer :
        List.of(
            FloatBuffer.allocate(length + 2),
            ByteBuffer.allocate(bytes).position(1).asFloatBuffer(),
            ByteBuffer.allocateDirect(bytes).asFloatBuffer(),
            ByteBuffer.allocateDirect(bytes)
                .order(ByteOrder.LITTLE_ENDIAN)
                .position(1)
                .asFloatBuffer())) {
      buffer.put(1, values).position(1).limit(1 + length);
      CudaArray array = scope.upload(buffer.asReadOnlyBuffer(), FLOAT32);
      assertArrayEquals(values, array.toFloatArray());
      array.copyTo(buffer.put(1, new float[length]));
      assertEquals(FloatBuffer.wrap(values), buffer);
      assertEquals(1, buffer.position());
    }
  }

  @Test
  void byteBuffersHoldLittleEndianBitsWhateverTheirOrder() {
    CudaArray half = scope.upload(ByteBuffer.wrap(new byte[] {0, 0x3c, 0, (byte) 0xc0}), FLOAT16);
    assertArrayEquals(new float[] {1, -2}, half.toFloatArray());
    ByteBuffer bits = ByteBuffer.allocate(4);
    scope.upload(new int[] {0x01020304}).copyTo(bits);
    assertArrayEquals(new byte[] {4, 3, 2, 1}, bits.array());
    assertEquals(ByteOrder.BIG_ENDIAN, bits.order());
    boolean[] flags = scope.upload(ByteBuffer.wrap(new byte[] {0, 2, -1}), BOOL).toBooleanArray();
    assertArrayEquals(new boolean[] {false, true, true}, flags);
  }

  @Test
  void mappedFilesAreReadAndWritten(@TempDir Path folder) throws IOException {
    byte[] bytes = new byte[5 * MIB];
    random.nextBytes(bytes);
    Path copy = folder.resolve("copy");
    try (FileChannel in = FileChannel.open(Files.write(folder.resolve("source"), bytes));
        FileChannel out = FileChannel.open(copy, CREATE, READ, WRITE)) {
      CudaArray array = scope.upload(in.map(FileChannel.MapMode.READ_ONLY, 0, bytes.length), INT32);
      array.copyTo(out.map(FileChannel.MapMode.READ_WRITE, 0, bytes.length));
    }
    assertArrayEquals(bytes, Files.readAllBytes(copy));
  }

  @Test
  void halfPrecisionArraysHoldValuesRoundedToNearestEven() {
    float[] values = {1, 2049, 2051, 65519, 65520, 6e-8f, -0f, Float.NaN, 257, 259};
    float inf = Float.POSITIVE_INFINITY;
    assertArrayEquals(
        new float[] {1, 2048, 2052, 65504, inf, 0x1p-24f, -0f, Float.NaN, 257, 259},
        scope.upload(values, FLOAT16).toFloatArray());
    assertArrayEquals(
        new float[] {1, 2048, 2048, 65536, 65536, 0x1.02p-24f, -0f, Float.NaN, 256, 260},
        scope.upload(values, BFLOAT16).toFloatArray());
    // Rounding to float first would give a tie, and then the even neighbour below.
    assertArrayEquals(
        new double[] {2050}, scope.upload(new double[] {2049 + 1e-9}, FLOAT16).toDoubleArray());
  }

  @Test
  void largeHalfPrecisionTransfersConvertEveryValue() {
    float[] values = new float[3 * MIB + 5];
    for (int i = 0; i < values.length; i++) {
      values[i] = random.nextInt(512) - 256f;
    }
    assertArrayEquals(values, scope.upload(values, FLOAT16).toFloatArray());
    assertArrayEquals(values, scope.upload(values, BFLOAT16).toFloatArray());
  }

  @Test
  void threadsDownloadIntoTheirOwnPartsOfOneArray() throws Exception {
    float[] values = randomFloats(6 * 2 * MIB);
    CudaArray array = scope.upload(values);
    float[] target = new float[values.length];
    inParallel(
        6, thread -> array.slice(thread * 2L * MIB, 2 * MIB).copyTo(target, thread * 2 * MIB));
    assertArrayEquals(values, target);
  }
}

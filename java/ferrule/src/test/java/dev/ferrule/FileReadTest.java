package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.FLOAT64;
import static dev.ferrule.DataType.INT32;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FileReadTest extends FileFixture {
  /** Where the copy of a fixture goes. {@code fixtures.py check} gives them to Python. */
  private Path copyOf(String name) throws IOException {
    Path copies = Settings.text("ferrule.test.copies").map(Path::of).orElse(folder.resolve("copy"));
    return Files.createDirectories(copies).resolve(name);
  }

  /** Returns a fixture as it is after being read, written and read again. */
  private Tensor throughNpy(String name) throws IOException {
    Path copy = copyOf(name + ".npy");
    try (Tensor original = files.readNpy(fixture(name + ".npy"))) {
      files.writeNpy(copy, original);
    }
    Tensor tensor = files.readNpy(copy);
    scope.add(tensor.array());
    return tensor;
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "bool",
        "int8",
        "uint8",
        "int16",
        "int32",
        "int64",
        "float16",
        "float32",
        "float64",
        "big-int16",
        "big-int32",
        "big-int64",
        "big-float16",
        "big-float32",
        "big-float64"
      })
  void numpysTypesKeepTheirValuesInEitherByteOrder(String name) throws IOException {
    DataType type = DataType.valueOf(name.replace("big-", "").toUpperCase(Locale.ROOT));
    assertFixture(throughNpy(name), type, 3, 5);
  }

  @Test
  void scalarsEmptyArraysAndEveryVersionAreRead() throws IOException {
    assertFixture(throughNpy("scalar"), FLOAT64);
    assertFixture(throughNpy("empty"), FLOAT32, 3, 0, 5);
    assertFixture(throughNpy("version2"), FLOAT32, 3, 5);
    assertFixture(throughNpy("version3"), FLOAT32, 3, 5);
  }

  @Test
  void fortranOrderIsAColumnMajorMatrix() throws IOException {
    Tensor fortran = throughNpy("fortran");
    assertEquals(Layout.COLUMN_MAJOR, fortran.layout());
    Tensor rows = Tensor.of(scope.zeros(FLOAT32, 15), 3, 5);
    rows.matrix().copyFrom(fortran.matrix());
    assertFixture(rows, FLOAT32, 3, 5);

    Tensor cube = throughNpy("fortran-cube");
    assertArrayEquals(new long[] {2, 3, 5}, cube.shape());
    assertArrayEquals(new float[] {-7, 38, 8}, cube.array().slice(0, 3).toFloatArray());
    assertRefused(IllegalStateException.class, cube::matrix, "[2, 3, 5]", "two dimensions");
  }

  @Test
  void pytorchsTensorsKeepTheirValuesNamesAndMetadata() throws IOException {
    Path copy = copyOf("all.safetensors");
    try (Tensors original = files.readSafetensors(fixture("all.safetensors"))) {
      files.writeSafetensors(copy, original.asMap(), original.metadata());
    }
    try (Tensors all = files.readSafetensors(copy)) {
      for (DataType type : DataType.values()) {
        assertFixture(all.get(type.name().toLowerCase(Locale.ROOT)), type, 3, 5);
      }
      assertFixture(all.get("scalar"), FLOAT64);
      assertFixture(all.get("empty"), FLOAT32, 3, 0, 5);
      assertFixture(all.get("größe \"重み\" 😀"), INT32, 2, 3, 5);
      assertEquals(Map.of("format", "pt", "note", "naïve\n😀"), all.metadata());
      assertEquals(13, all.names().size());
      assertRefused(
          IllegalArgumentException.class, () -> all.get("bias"), "'bias'", "bfloat16, bool, empty");
    }
  }

  @Test
  void chosenTensorsAreReadWhateverTheOthersAre() throws IOException {
    Path file = fixture("refused-fp8.safetensors");
    assertEquals(List.of("scale", "weight"), List.copyOf(files.safetensorsNames(file)));
    try (Tensors some = files.readSafetensors(file, List.of("scale", "scale"))) {
      assertEquals(Set.of("scale"), some.names());
      assertFixture(some.get("scale"), FLOAT32, 3);
    }
    assertRefused(
        IllegalArgumentException.class,
        () -> files.readSafetensors(file, List.of("bias")),
        file + " has no tensor 'bias' among [scale, weight]");
  }

  @Test
  void tensorsAndRangesNeedNotBeAligned() throws IOException {
    Path file =
        safetensors(
            "{'b':{'dtype':'F64','shape':[2],'data_offsets':[1,17]},'__metadata__':null,"
                + "'a':{'dtype':'I8','shape':[1],'data_offsets':[0,1]}}",
            littleEndian(17).put((byte) -7).putDouble(-7).putDouble(-4).array());
    try (Tensors tensors = files.readSafetensors(file);
        CudaArray range = files.readRange(file, Files.size(file) - 16, FLOAT64, 2);
        CudaArray none = files.readRange(file, Files.size(file), FLOAT64, 0)) {
      assertFixture(tensors.get("a"), DataType.INT8, 1);
      assertFixture(tensors.get("b"), FLOAT64, 2);
      assertFixture(Tensor.of(range, 2), FLOAT64, 2);
      assertEquals(0, none.length());
    }
  }

  @Test
  void aLargeBigEndianFileIsReadOnAnyStreamAndMayThenBeDeleted() throws IOException {
    float[] values = randomFloats(9 * MIB + 3);
    ByteBuffer data = ByteBuffer.allocate(4 * values.length);
    data.asFloatBuffer().put(values);
    Path file = npy(npyHeader(">f4", values.length + ","), data.array());
    try (CudaStream stream = device.newStream();
        Tensor tensor = new CudaFiles(stream).readNpy(file)) {
      Files.delete(file);
      assertSame(stream, tensor.array().stream());
      assertArrayEquals(values, scope.copyOf(tensor.array()).toFloatArray());
    }
  }

  @Test
  void aTensorAndAnOffsetMayBePast2GiB() throws IOException {
    long length = (1L << 29) + 1000;
    Path file = npy(npyHeader("<i4", length + ","), littleEndian(4).putInt(11).array());
    long last = Files.size(file) + 4 * (length - 2);
    try (FileChannel sparse = FileChannel.open(file, WRITE)) {
      sparse.write(littleEndian(4).putInt(0, 22), last);
    }
    try (Tensor tensor = files.readNpy(file);
        CudaArray range = files.readRange(file, last - 4, INT32, 2)) {
      assertArrayEquals(new int[] {11, 0}, tensor.array().slice(0, 2).toIntArray());
      assertArrayEquals(new int[] {0, 22}, tensor.array().slice(length - 2, 2).toIntArray());
      assertArrayEquals(new int[] {0, 22}, range.toIntArray());
    } finally {
      memory.trim();
    }
  }

  @Test
  void aPathMayHaveAnyCharactersInAnyLocale() throws IOException {
    // A URI gives the bytes, which a text could not in the C locale.
    Path file = Path.of(URI.create(folder.toUri() + "a%20b+%25%3F%C3%A9%E9%87%8D%F0%9F%98%80.npy"));
    files.writeNpy(file, throughNpy("int32"));
    assertTrue(Files.exists(file));
    try (Tensor tensor = files.readNpy(Path.of("").toAbsolutePath().relativize(file))) {
      assertFixture(tensor, INT32, 3, 5);
    }
  }

  @Test
  void aShapeMustHaveTheArraysLength() {
    CudaArray six = scope.zeros(FLOAT32, 6);
    for (long[] shape : new long[][] {{}, {2, 2}, {-2, -3}, {2, Long.MAX_VALUE, 2, 2}}) {
      assertRefused(IllegalArgumentException.class, () -> Tensor.of(six, shape), "array of 6");
    }
    assertRefused(IllegalArgumentException.class, () -> Tensor.of(six.slice(0, 0), 0, -1), "-1]");
    Tensor.of(six, 2, 3).close();
    assertTrue(six.isClosed());
  }
}

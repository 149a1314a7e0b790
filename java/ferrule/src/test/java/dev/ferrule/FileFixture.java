package dev.ferrule;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;

/** A folder, the files that {@code tests/files/fixtures.py} made, and files built byte by byte. */
abstract class FileFixture extends DeviceFixture {
  final CudaFiles files = new CudaFiles();

  @TempDir Path folder;

  final Path fixture(String name) throws IOException {
    try (InputStream in = FileFixture.class.getResourceAsStream("files/" + name)) {
      return Files.write(folder.resolve(name), Objects.requireNonNull(in, name).readAllBytes());
    }
  }

  final Path fileOf(byte[] bytes) throws IOException {
    return Files.write(Files.createTempFile(folder, "built", ""), bytes);
  }

  final Path safetensors(String json, byte[] data) throws IOException {
    byte[] text = json.replace('\'', '"').getBytes(UTF_8);
    ByteBuffer bytes = ByteBuffer.allocate(8 + text.length + data.length).order(LITTLE_ENDIAN);
    return fileOf(bytes.putLong(text.length).put(text).put(data).array());
  }

  final Path npy(String header, byte[] data) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(10 + header.length() + data.length).order(LITTLE_ENDIAN);
    bytes.put("\223NUMPY\1\0".getBytes(ISO_8859_1)).putShort((short) header.length());
    return fileOf(bytes.put(header.getBytes(ISO_8859_1)).put(data).array());
  }

  static String npyHeader(String type, String shape) {
    return "{'descr': '" + type + "', 'fortran_order': False, 'shape': (" + shape + ")}\n";
  }

  static ByteBuffer littleEndian(int bytes) {
    return ByteBuffer.allocate(bytes).order(LITTLE_ENDIAN);
  }

  /** Asserts the type, the shape, and that the array has the values that the fixtures all have. */
  static void assertFixture(Tensor tensor, DataType type, long... shape) {
    assertEquals(type, tensor.type());
    assertArrayEquals(shape, tensor.shape());
    double[] expected =
        IntStream.range(0, (int) tensor.array().length())
            .mapToDouble(
                i ->
                    switch (type) {
                      case BOOL -> i % 3 == 0 ? 1 : 0;
                      case UINT8 -> (3 * i - 7) & 0xff;
                      default -> 3 * i - 7;
                    })
            .toArray();
    try (CudaArray values = tensor.array().cast(DataType.FLOAT64)) {
      assertArrayEquals(expected, values.toDoubleArray());
    }
  }
}

package dev.ferrule;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Reads and writes safetensors and NumPy's {@code .npy}, between a file and a device with no copy
 * on the heap. It costs nothing to make, and any thread may use it.
 *
 * <pre>{@code
 * var files = new CudaFiles();
 * try (Tensors model = files.readSafetensors(Path.of("model.safetensors"))) {
 *   files.writeNpy(Path.of("weights.npy"), model.get("fc1.weight"));
 * }
 * }</pre>
 *
 * <p>The caller closes what a read returns. The file has been read by then, and may be changed. A
 * read that fails leaves no array open, and throws {@link CudaOutOfMemoryException} if there is no
 * room.
 *
 * <p>A write waits for the work on its arrays, which must be on this device, and returns when the
 * file is on the disk. If it fails, any old file is intact. It follows symbolic links and keeps an
 * old file's permissions.
 *
 * <p>An {@link IOException} names the file and the cause. A missing file is a {@link
 * java.nio.file.NoSuchFileException}, a forbidden one an {@link
 * java.nio.file.AccessDeniedException}, and a truncated one an {@link java.io.EOFException}.
 */
public final class CudaFiles {
  private final CudaStream stream;

  /** Works on the default stream of the default device. */
  public CudaFiles() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Works on the default stream of a device. */
  public CudaFiles(Device device) {
    this(device.defaultStream());
  }

  /** Works on a stream, and makes its arrays there. */
  public CudaFiles(CudaStream stream) {
    this.stream = Objects.requireNonNull(stream, "stream");
  }

  /**
   * Reads a {@code .npy} file of either byte order. One in Fortran order stays column-major.
   *
   * @throws IOException if the file cannot be read, is damaged, or holds no {@link DataType}
   */
  public Tensor readNpy(Path file) throws IOException {
    try (var open = new TensorFile(Native.readNpy(nativeName(file)))) {
      return open.readLone(stream);
    }
  }

  /**
   * Reads all of a safetensors file.
   *
   * @throws IOException if the file cannot be read, is damaged, or has a tensor of no {@link
   *     DataType}
   */
  public Tensors readSafetensors(Path file) throws IOException {
    try (TensorFile open = openSafetensors(file)) {
      return open.read(stream, open.names());
    }
  }

  /**
   * As {@link #readSafetensors(Path)}, for only these tensors. The others may be of any type.
   *
   * @throws IllegalArgumentException if the file lacks one; the message lists those that it has
   */
  public Tensors readSafetensors(Path file, Collection<String> names) throws IOException {
    Set<String> chosen = Set.copyOf(names);
    try (TensorFile open = openSafetensors(file)) {
      Set<String> held = open.names();
      for (String name : chosen) {
        if (!held.contains(name)) {
          throw Tensors.missing("readSafetensors: " + file + " has", name, held);
        }
      }
      return open.read(stream, chosen);
    }
  }

  /**
   * Returns the sorted names in a safetensors file, of which it reads only the header.
   *
   * @throws IOException if the file cannot be read or is damaged
   */
  public Set<String> safetensorsNames(Path file) throws IOException {
    try (TensorFile open = openSafetensors(file)) {
      return open.names();
    }
  }

  /**
   * Reads {@code length} little-endian elements of any file. The offset need not be aligned.
   *
   * @throws IllegalArgumentException if the offset or the length is negative
   * @throws IOException if the file cannot be read, or ends before the range does
   */
  public CudaArray readRange(Path file, long byteOffset, DataType type, long length)
      throws IOException {
    try (var open =
        new TensorFile(Native.readRange(nativeName(file), byteOffset, type.code(), length))) {
      return open.readLone(stream).array();
    }
  }

  /**
   * Makes or replaces a {@code .npy} file. A column-major tensor is written in Fortran order.
   *
   * @throws UnsupportedOperationException for BFLOAT16, which NumPy lacks
   * @throws IOException if the file cannot be written
   */
  public void writeNpy(Path file, Tensor tensor) throws IOException {
    boolean columnMajor = tensor.layout() == Layout.COLUMN_MAJOR;
    Native.writeNpy(
        stream.openId(), nativeName(file), tensor.vector(), tensor.shape(), columnMajor);
  }

  /** As {@link #writeSafetensors(Path, Map, Map)}, with no metadata. */
  public void writeSafetensors(Path file, Map<String, Tensor> tensors) throws IOException {
    writeSafetensors(file, tensors, Map.of());
  }

  /**
   * Makes or replaces a safetensors file. The same tensors and metadata always give the same bytes.
   * The format is row-major, so a column-major matrix is written from a copy on the device.
   *
   * @throws IllegalArgumentException if a tensor is named {@code __metadata__}
   * @throws UnsupportedOperationException for a column-major tensor that has more than two
   *     dimensions larger than 1
   * @throws IOException if the file cannot be written
   */
  public void writeSafetensors(Path file, Map<String, Tensor> tensors, Map<String, String> metadata)
      throws IOException {
    String[] texts =
        Map.copyOf(metadata).entrySet().stream()
            .flatMap(entry -> Stream.of(entry.getKey(), entry.getValue()))
            .toArray(String[]::new);
    List<String> names = new ArrayList<>();
    List<View> arrays = new ArrayList<>();
    LongStream.Builder shapes = LongStream.builder();
    try (MemoryScope copies = new MemoryScope(stream)) {
      Map.copyOf(tensors)
          .forEach(
              (name, tensor) -> {
                names.add(name);
                arrays.add(rowMajor(name, tensor, copies));
                long[] shape = tensor.shape();
                Arrays.stream(shape).forEach(shapes.add(shape.length));
              });
      Native.writeSafetensors(
          stream.openId(),
          nativeName(file),
          names.toArray(String[]::new),
          arrays.toArray(View[]::new),
          shapes.build().toArray(),
          texts);
    }
  }

  private static View rowMajor(String name, Tensor tensor, MemoryScope copies) {
    long[] sizes = Arrays.stream(tensor.shape()).filter(size -> size > 1).toArray();
    CudaArray array = tensor.array();
    if (tensor.layout() == Layout.ROW_MAJOR || sizes.length < 2 || array.length() == 0) {
      return array.vector();
    }
    if (sizes.length > 2) {
      throw new UnsupportedOperationException(
          "writeSafetensors: the format is row-major, and only a matrix is reordered, but '"
              + name
              + "' is "
              + tensor);
    }
    CudaArray copy = copies.uninitialized(array.type(), array.length());
    copy.matrix(sizes[0], sizes[1]).copyFrom(array.matrix(sizes[0], sizes[1], Layout.COLUMN_MAJOR));
    return copy.vector();
  }

  private static TensorFile openSafetensors(Path file) throws IOException {
    return new TensorFile(Native.readSafetensors(nativeName(file)));
  }

  /** A path's text loses what the locale cannot spell, but its URI escapes the very bytes. */
  private static byte[] nativeName(Path file) throws IOException {
    if (!file.getFileSystem().equals(FileSystems.getDefault())) {
      throw new FileSystemException(
          file.toUri().toString(), null, "not on the default file system; copy it to a file first");
    }
    String escaped = file.toUri().getRawPath().replace("+", "%2B");
    return URLDecoder.decode(escaped, ISO_8859_1).getBytes(ISO_8859_1);
  }
}

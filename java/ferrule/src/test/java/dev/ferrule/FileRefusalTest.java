package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.EOFException;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.Test;

class FileRefusalTest extends FileFixture {
  private void assertNotNpy(Path file, String cause) {
    assertRefused(IOException.class, () -> files.readNpy(file), file.toString(), cause);
  }

  private void assertNotSafetensors(Path file, String cause) {
    assertRefused(IOException.class, () -> files.readSafetensors(file), file.toString(), cause);
  }

  private void assertNeither(Path file, String cause) {
    assertNotNpy(file, cause);
    assertNotSafetensors(file, cause);
  }

  private Path text(String bytes) throws IOException {
    return fileOf(bytes.getBytes(ISO_8859_1));
  }

  private static String entry(String name, String shape, long start, long end) {
    return "'"
        + name
        + "':{'dtype':'F32','shape':["
        + shape
        + "],'data_offsets':["
        + start
        + ","
        + end
        + "]}";
  }

  private Path tensors(int bytes, String... entries) throws IOException {
    return safetensors("{" + String.join(",", entries) + "}", new byte[bytes]);
  }

  @Test
  void anotherFormatIsNamed() throws IOException {
    assertNeither(fixture("refused-zip.pt"), "torch.save");
    assertNeither(fixture("refused.npz"), ".npz");
    assertNeither(fixture("refused-legacy.pt"), "pickle");
    assertNeither(fixture("refused.pickle"), "pickle");
    assertNeither(text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS");
    assertNeither(text("<!DOCTYPE html><html>"), "<!DOCTYPE html>");
    assertNeither(text(""), "empty");
    assertNotNpy(fixture("all.safetensors"), "looks like a safetensors file");
    assertNotSafetensors(fixture("int8.npy"), "it is a .npy file");
  }

  @Test
  void aHeaderWhoseSizeSpellsAPicklesSignatureIsRead() throws IOException {
    try (Tensors none = files.readSafetensors(safetensors("{}" + " ".repeat(0x27e), new byte[0]))) {
      assertEquals(Map.of(), none.asMap());
    }
  }

  @Test
  void whatIsNotARegularFileIsNamed() throws IOException {
    assertNeither(folder, "directory");
    assertNeither(Path.of("/dev/null"), "not a regular file");
    Path missing = folder.resolve("missing");
    assertRefused(NoSuchFileException.class, () -> files.readNpy(missing), missing.toString());
    try (FileSystem zip = FileSystems.newFileSystem(fixture("refused.npz"))) {
      Path inside = zip.getPath("weight.npy");
      assertRefused(
          FileSystemException.class, () -> files.readNpy(inside), "weight.npy", "copy it");
    }
  }

  @Test
  void anUnsupportedTypeIsNamed() throws IOException {
    assertNotNpy(fixture("refused-complex.npy"), "'<c8'");
    assertNotNpy(fixture("refused-uint16.npy"), "'<u2'");
    assertNotNpy(fixture("refused-text.npy"), "'<U2'");
    assertNotNpy(fixture("refused-objects.npy"), "pickle");
    assertNotNpy(fixture("refused-structured.npy"), "structured");
    assertNotSafetensors(fixture("refused-fp8.safetensors"), "'weight' has the type F8_E4M3");
    assertNotSafetensors(tensors(4, entry("a", "1", 0, 4).replace("F32", "Q3")), "Q3");
  }

  @Test
  void aFileThatIsCutAnywhereIsTruncated() throws IOException {
    byte[] npy = Files.readAllBytes(fixture("version2.npy"));
    for (int bytes = 6; bytes < npy.length; bytes++) {
      Path file = fileOf(Arrays.copyOf(npy, bytes));
      assertRefused(EOFException.class, () -> files.readNpy(file), "truncated", "has " + bytes);
    }
    byte[] all = Files.readAllBytes(fixture("all.safetensors"));
    for (int bytes = all.length - 1; bytes >= 8; bytes -= 7) {
      Path file = fileOf(Arrays.copyOf(all, bytes));
      assertRefused(EOFException.class, () -> files.readSafetensors(file), "has " + bytes);
    }
  }

  @Test
  void absurdClaimsAllocateNothing() throws IOException {
    memory.setDeviceLimit(0);
    Path terabytes = npy(npyHeader("<f4", "1000000, 1000000"), new byte[8]);
    assertRefused(EOFException.class, () -> files.readNpy(terabytes), "1000000000000 elements");
    Path more = tensors(8, entry("a", "1000000,1000000", 0, 4_000_000_000_000L));
    assertRefused(EOFException.class, () -> files.readSafetensors(more), "the tensor 'a'");
    assertNotNpy(npy(npyHeader("<f4", "4294967296, 4294967296"), new byte[0]), "too large");
    assertNotNpy(npy(npyHeader("<f4", "0, 9223372036854775808"), new byte[0]), "too large");
    assertNotNpy(text("\223NUMPY\2\0\377\377\377\377{"), "claims 4294967295 bytes");
    assertNotSafetensors(text("\377\377\377\377\377\377\377\377{}"), "claims 18446744073709551615");
    assertNotSafetensors(tensors(0, entry("a", "4294967296,4294967296", 0, 0)), "do not fit");
  }

  @Test
  void aMalformedHeaderIsRefused() throws IOException {
    assertNotNpy(text("\223NUMPY\11\0\0\0\0\0"), "version 9.0");
    assertNotNpy(npy("{'descr': '<f4'}", new byte[0]), "fortran_order");
    assertNotNpy(npy(npyHeader("<f4", "-1,"), new byte[0]), "negative");
    assertNotNpy(npy("[".repeat(9000), new byte[0]), "structured");
    assertNotNpy(npy(npyHeader("<f4", "-".repeat(9000) + "x"), new byte[0]), "invalid");
    assertNotSafetensors(safetensors("{'a':", new byte[0]), "invalid");
    assertNotSafetensors(safetensors("{}x", new byte[0]), "invalid");
    assertNotSafetensors(safetensors("{'a':{'b':" + "[".repeat(100_000), new byte[0]), "invalid");
    assertNotSafetensors(tensors(0, "'__metadata__':{'a':1}"), "expected a string");
  }

  @Test
  void tensorsMustTileTheFile() throws IOException {
    String first = entry("a", "2", 0, 8);
    assertNotSafetensors(tensors(8, first, first), "'a' appears twice");
    assertNotSafetensors(tensors(12, first, entry("b", "2", 4, 12)), "'b' overlaps another");
    assertNotSafetensors(tensors(20, first, entry("b", "2", 12, 20)), "'b' follows a gap");
    assertNotSafetensors(tensors(16, first, entry("b", "3", 8, 16)), "'b' is F32 [3]");
    assertNotSafetensors(tensors(8, entry("a", "2", 8, 0)), "do not fit");
    assertNotSafetensors(tensors(11, first), "3 bytes at the end");
  }

  @Test
  void aRangeMustBeInsideTheFile() throws IOException {
    Path file = fileOf(new byte[10]);
    assertRefused(EOFException.class, () -> files.readRange(file, 3, FLOAT32, 2), "11", "has 10");
    assertRefused(EOFException.class, () -> files.readRange(file, Long.MAX_VALUE, FLOAT32, 1));
    assertRefused(IllegalArgumentException.class, () -> files.readRange(file, -1, FLOAT32, 1));
    assertRefused(IllegalArgumentException.class, () -> files.readRange(file, 0, FLOAT32, -1));
  }

  @Test
  void aReadThatRunsOutOfMemoryOrIsCutShortLeavesNoArray() throws IOException {
    Path file =
        tensors(
            8 * MIB, entry("a", "1048576", 0, 4 * MIB), entry("b", "1048576", 4 * MIB, 8 * MIB));
    memory.setDeviceLimit(memory.stats().liveBytes() + 6 * MIB);
    assertThrows(CudaOutOfMemoryException.class, () -> files.readSafetensors(file));
    // The handler runs between the check of the header and the read.
    memory.setOutOfMemoryHandler(
        (where, bytes) -> {
          memory.setDeviceLimit(Long.MAX_VALUE);
          assertDoesNotThrow(() -> Files.write(file, new byte[5 * MIB]));
          return true;
        });
    assertRefused(EOFException.class, () -> files.readSafetensors(file), "while it was read");
  }

  @Test
  void aGraphCannotRecordARead() throws IOException {
    Path file = fixture("int8.npy");
    CudaGraph.record(
            stream ->
                assertRefused(
                    IllegalStateException.class, () -> new CudaFiles(stream).readNpy(file)))
        .close();
  }
}

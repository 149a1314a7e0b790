package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class FileWriteTest extends FileFixture {
  private final Tensor small = Tensor.of(scope.upload(new float[] {-7, -4, -1}), 3);

  private void assertHoldsSmall(Path file) throws IOException {
    try (Tensor tensor = files.readNpy(file)) {
      assertFixture(tensor, FLOAT32, 3);
    }
  }

  private void assertIntactAndAlone(Path file) throws IOException {
    assertEquals("old", Files.readString(file));
    try (Stream<Path> all = Files.list(folder)) {
      assertEquals(List.of(file), all.toList());
    }
  }

  @Test
  void manyTensorsOfEverySizeComeBack() throws IOException {
    Map<String, float[]> values = new HashMap<>();
    Map<String, Tensor> tensors = new HashMap<>();
    for (int i = 0; i < 300; i++) {
      float[] some = randomFloats(i % 100 == 1 ? 5 * MIB + i : i * i);
      values.put("t" + i, some);
      tensors.put("t" + i, Tensor.of(scope.upload(some), some.length));
    }
    Path file = folder.resolve("many");
    files.writeSafetensors(file, tensors);
    try (Tensors read = files.readSafetensors(file)) {
      values.forEach(
          (name, some) -> assertArrayEquals(some, read.get(name).array().toFloatArray()));
      assertRefused(IllegalArgumentException.class, () -> read.get("t"), "and 250 more");
      files.writeSafetensors(folder.resolve("again"), read.asMap());
    }
    assertEquals(-1, Files.mismatch(file, folder.resolve("again")));
  }

  @Test
  void aWriteWaitsForAnotherStreamsWork() throws IOException {
    Path file = folder.resolve("late");
    try (CudaStream other = device.newStream()) {
      CudaArray array = scope.zeros(FLOAT32, MIB);
      keepBusy(other, 40);
      array.fill(3, other);
      files.writeSafetensors(
          file, Map.of("a", small, "b", Tensor.of(array.slice(1, MIB - 1), MIB - 1)));
    }
    try (CudaArray last = files.readRange(file, Files.size(file) - 4, FLOAT32, 1)) {
      assertArrayEquals(new float[] {3}, last.toFloatArray());
    }
  }

  @Test
  void aColumnMajorMatrixIsReorderedForSafetensors() throws IOException {
    Path file = folder.resolve("rows");
    try (Tensor matrix = files.readNpy(fixture("fortran.npy"));
        Tensor cube = files.readNpy(fixture("fortran-cube.npy"))) {
      Tensor padded = Tensor.of(matrix.array(), Layout.COLUMN_MAJOR, 3, 1, 5);
      files.writeSafetensors(file, Map.of("matrix", matrix, "padded", padded));
      assertRefused(
          UnsupportedOperationException.class,
          () -> files.writeSafetensors(file, Map.of("cube", cube)),
          "'cube'",
          "row-major");
    }
    try (Tensors read = files.readSafetensors(file)) {
      assertFixture(read.get("matrix"), FLOAT32, 3, 5);
      assertFixture(read.get("padded"), FLOAT32, 3, 1, 5);
    }
  }

  @Test
  void aRefusedWriteLeavesTheOldFile() throws IOException {
    Path file = Files.writeString(folder.resolve("kept"), "old");
    Tensor brain = Tensor.of(scope.zeros(DataType.BFLOAT16, 1));
    assertRefused(
        UnsupportedOperationException.class, () -> files.writeNpy(file, brain), "BFLOAT16");
    assertRefused(
        IllegalArgumentException.class,
        () -> files.writeSafetensors(file, Map.of("__metadata__", small)),
        "reserves");
    assertRefused(
        IllegalArgumentException.class,
        () -> files.writeSafetensors(file, Map.of("\ud800", small, "\ud801", small)),
        "two names");
    brain.close();
    assertRefused(
        IllegalStateException.class,
        () -> files.writeSafetensors(file, Map.of("a", small, "b", brain)),
        "closed");
    assertRefused(IOException.class, () -> files.writeNpy(folder, small), "directory");
    Path nowhere = folder.resolve("missing/a.npy");
    assertRefused(NoSuchFileException.class, () -> files.writeNpy(nowhere, small), nowhere + ": ");
    assertIntactAndAlone(file);
  }

  /** Writes 16 MiB where no file may be larger than 4. */
  public static final class OverTheLimit {
    private OverTheLimit() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
      try (CudaArray array = new CudaMemoryManager().zeros(FLOAT32, 4 * MIB)) {
        String self = "--pid=" + ProcessHandle.current().pid();
        new ProcessBuilder("prlimit", self, "--fsize=" + 4 * MIB).inheritIO().start().waitFor();
        new CudaFiles().writeNpy(Path.of(System.getProperty("file")), Tensor.of(array, 4 * MIB));
      }
    }
  }

  @Test
  void aWriteThatRunsOutOfRoomLeavesTheOldFile() throws Exception {
    assumeTrue(Files.isExecutable(Path.of("/usr/bin/prlimit")), "needs prlimit");
    Path file = Files.writeString(folder.resolve("kept"), "old");
    Child.run(OverTheLimit.class, "-Dfile=" + file)
        .assertEnded(1, "IOException: writeNpy: " + file);
    assertIntactAndAlone(file);
  }

  @Test
  void aReplacementKeepsThePermissionsAndANewFileGetsTheUsualOnes() throws IOException {
    Path usual = Files.createFile(folder.resolve("usual"));
    Path file = folder.resolve("new");
    files.writeNpy(file, small);
    assertEquals(Files.getPosixFilePermissions(usual), Files.getPosixFilePermissions(file));
    var odd = PosixFilePermissions.fromString("rw-rw---x");
    files.writeNpy(Files.setPosixFilePermissions(file, odd), small);
    assertEquals(odd, Files.getPosixFilePermissions(file));
  }

  @Test
  void aReadOnlyFileIsNotReplaced() throws IOException {
    Path file = Files.writeString(folder.resolve("kept"), "old");
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("r--r--r--"));
    assumeFalse(Files.isWritable(file), "root may write anything");
    assertRefused(AccessDeniedException.class, () -> files.writeNpy(file, small), file.toString());
    assertIntactAndAlone(file);
  }

  @Test
  void aWriteGoesThroughSymbolicLinks() throws IOException {
    Path target = Files.createDirectory(folder.resolve("blobs")).resolve("target");
    Files.createSymbolicLink(folder.resolve("blobs/near"), Path.of("target"));
    Path link = Files.createSymbolicLink(folder.resolve("link"), Path.of("blobs/near"));
    for (int existing = 0; existing < 2; existing++) {
      files.writeNpy(link, small);
      assertTrue(Files.isSymbolicLink(link));
      assertHoldsSmall(target);
      Files.writeString(target, "old");
    }
    Path loop = Files.createSymbolicLink(folder.resolve("loop"), Path.of("loop"));
    assertRefused(IOException.class, () -> files.writeNpy(loop, small), loop.toString());
  }

  @Test
  void readersSeeAWholeFileWhileOthersReplaceIt() throws Exception {
    Path file = folder.resolve("shared");
    inParallel(
        4,
        thread -> {
          for (int round = 0; round < 10; round++) {
            assertDoesNotThrow(() -> files.writeNpy(file, small));
            assertDoesNotThrow(() -> assertHoldsSmall(file));
          }
        });
  }
}

package dev.ferrule.outside;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.Child;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.CudaUnavailableException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How the native library gets out of the jar. */
class UnpackingTest {
  private static final Map<String, String> ON_CPU = Map.of("FERRULE_DEVICE", "cpu");

  @TempDir private Path folder;

  static final class LoadsTwice {
    public static void main(String[] arguments) throws Exception {
      for (int attempt = 0; attempt < 2; attempt++) {
        try {
          CudaRuntime.getInstance();
          System.out.println(new CudaMemoryManager().upload(new int[] {attempt}));
        } catch (CudaUnavailableException e) {
          System.out.println(attempt + ": " + e.getMessage());
        }
      }
      Files.readAllLines(Path.of("/proc/self/maps")).stream()
          .filter(line -> line.contains("libferrule"))
          .limit(1)
          .forEach(System.out::println);
    }
  }

  @Test
  void nothingIsLeftBehindAndAKilledJvmsCopyIsSwept() throws Exception {
    Files.setLastModifiedTime(
        Files.createFile(folder.resolve("libferrule-unpacked-1.so")), FileTime.fromMillis(0));
    Path other =
        Files.setLastModifiedTime(
            Files.createFile(folder.resolve("notes")), FileTime.fromMillis(0));
    Child.run(LoadsTwice.class, ON_CPU, "-Djava.io.tmpdir=" + folder)
        .assertEnded(0, "[1]", folder.toString());
    try (Stream<Path> left = Files.list(folder)) {
      assertEquals(List.of(other), left.toList());
    }
  }

  @Test
  void aFolderThatOthersCanTamperWithIsPassedOver() throws Exception {
    Path shared = Files.createDirectory(folder.resolve("shared"));
    Files.setPosixFilePermissions(shared, PosixFilePermissions.fromString("rwxrwxrwx"));
    Child.run(LoadsTwice.class, ON_CPU, "-Djava.io.tmpdir=" + shared, "-Duser.home=" + folder)
        .assertEnded(0, "[1]", folder + "/libferrule");
  }

  @Test
  void anExplicitPlaceIsFinalAndItsFailureIsTheSameEveryTime() throws Exception {
    Child.run(LoadsTwice.class, ON_CPU, "-Dferrule.native.dir=" + folder + "/none")
        .assertEnded(0, "0: ", "1: ", folder + "/none", "ferrule.native.dir");
    Child.run(LoadsTwice.class, ON_CPU, "-Dferrule.native.path=" + folder + "/none.so")
        .assertEnded(0, "1: ferrule.native.path", "none.so");
  }

  @Test
  void anUnknownPlatformIsNamedBesideTheKnownOnes() throws Exception {
    Child.run(LoadsTwice.class, ON_CPU, "-Dos.arch=riscv64")
        .assertEnded(0, "1: ", "riscv64", "[linux-");
  }

  @Test
  void eachClassLoaderGetsALibraryOfItsOwn() throws Exception {
    for (int i = 0; i < 2; i++) {
      try (var loader =
          new URLClassLoader(
              new URL[] {Path.of(System.getProperty("jar")).toUri().toURL()}, null)) {
        Class<?> type = loader.loadClass(CudaMemoryManager.class.getName());
        Object array =
            type.getMethod("upload", int[].class)
                .invoke(type.getConstructor().newInstance(), new int[] {i});
        assertEquals("CudaArray(INT32 x 1 on cpu) [" + i + "]", array.toString());
      }
    }
  }
}

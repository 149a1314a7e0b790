package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** NVRTC needs no GPU, so these run everywhere. */
class CompilerTest extends DeviceFixture {
  private static final String SOURCE = "extern \"C\" __global__ void set(int* x) { *x = VALUE; }";

  private static String ptx(String source, String option) {
    return new String(CudaCompiler.compile(90, source, "-arch=compute_80", option), UTF_8);
  }

  @Test
  void sourceBecomesACubinOrPtxAndOptionsArePartOfTheKey() {
    assertArrayEquals(
        new byte[] {0x7f, 'E', 'L', 'F'},
        Arrays.copyOf(CudaCompiler.compile(90, SOURCE, "-DVALUE=1"), 4));
    assertTrue(ptx(SOURCE, "-DVALUE=4711").contains("4711"));
    assertTrue(ptx(SOURCE, "-DVALUE=4712").contains("4712"));
    assertTrue(
        new String(CudaCompiler.compile(999, SOURCE, "-DVALUE=1"), UTF_8).contains(".entry set"));
  }

  @Test
  void sourceAsWindowsSavesItCompiles() {
    assertTrue(
        ptx(
                "\ufeff// Größe 😀\r\n#define TWICE \\\r\n (2 * VALUE)\r\n"
                    + SOURCE.replace("VALUE", "TWICE"),
                " -DVALUE=333 ")
            .contains("666"));
  }

  @Test
  void deeplyNestedSourceCompiles() {
    String horner = "(*x * ".repeat(500) + "1" + " + 1)".repeat(500);
    assertTrue(ptx(SOURCE.replace("VALUE", horner), "-DUNUSED").contains(".entry set"));
  }

  @Test
  void anErrorCarriesTheLog() {
    assertRefused(
        IllegalArgumentException.class,
        () -> CudaCompiler.compile(90, SOURCE, "-DVALUE=1", "-dlto"),
        "neither a cubin nor PTX");
    assertRefused(
        IllegalArgumentException.class,
        () -> CudaCompiler.compile(90, "\n" + SOURCE),
        "kernel.cu(2)",
        "\"VALUE\" is undefined");
    assertRefused(
        IllegalArgumentException.class,
        () -> CudaCompiler.compile(90, SOURCE, "--nonsense"),
        "--nonsense");
    assertRefused(
        IllegalArgumentException.class, () -> CudaCompiler.compile(90, "//\0" + SOURCE), "NUL");
    assertRefused(
        UnsupportedOperationException.class, () -> CudaCompiler.compile(9, SOURCE), "90", "not 9");
  }

  @Test
  void aChangedHeaderIsNeverServedFromTheCache(@TempDir Path folder) throws Exception {
    for (String value : new String[] {"5001", "5002"}) {
      Path header = Files.writeString(folder.resolve("value.h"), "#define VALUE " + value);
      assertTrue(ptx("#include <value.h>\n" + SOURCE, "-I" + folder).contains(value));
      assertTrue(ptx(" # include \"" + header + "\"\n" + SOURCE, "-w").contains(value));
    }
  }

  static final class CompilesTwice {
    public static void main(String[] arguments) {
      CudaCompiler.compile(90, SOURCE, "-DVALUE=7");
      byte[] code = CudaCompiler.compile(90, SOURCE, "-DVALUE=7");
      System.out.println(CudaCompiler.stats() + " " + Arrays.hashCode(code));
    }
  }

  @Test
  void aSecondProcessDoesNotCompileAndADamagedFileIsRebuilt(@TempDir Path folder) throws Exception {
    String option = "-Dferrule.cache.dir=" + folder.resolve("new folder");
    Child compiled = Child.run(CompilesTwice.class, option);
    compiled.assertEnded(0, "compilations=1, diskHits=0, memoryHits=1");
    Child reused =
        new Child(
            0,
            compiled.output().replace("compilations=1, diskHits=0", "compilations=0, diskHits=1"));
    assertEquals(reused, Child.run(CompilesTwice.class, option));

    Path file;
    try (Stream<Path> files = Files.list(folder.resolve("new folder"))) {
      file = files.findAny().orElseThrow();
    }
    byte[] flipped = Files.readAllBytes(file);
    flipped[flipped.length / 2] ^= 1;
    for (byte[] damaged : new byte[][] {flipped, new byte[5]}) {
      Files.write(file, damaged);
      assertEquals(compiled, Child.run(CompilesTwice.class, option));
    }
    assertEquals(reused, Child.run(CompilesTwice.class, option));
    assertEquals(
        compiled,
        Child.run(CompilesTwice.class, "-Dferrule.cache.dir=" + file.resolve("not a folder")));
  }

  static final class IsStoppedAfterCompiling {
    public static void main(String[] arguments) throws Exception {
      Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("the hook ran")));
      CudaCompiler.compile(90, SOURCE, "-DVALUE=7");
      new ProcessBuilder("sh", "-c", "kill -TERM $PPID").start();
      Thread.sleep(20_000);
    }
  }

  @Test
  void compilingLeavesTheJvmItsSignals(@TempDir Path folder) throws Exception {
    Child.run(IsStoppedAfterCompiling.class, "-Dferrule.cache.dir=" + folder)
        .assertEnded(143, "the hook ran");
  }

  @Test
  void withoutNvrtcTheErrorSaysWhatToInstall(@TempDir Path empty) throws Exception {
    Child.run(CompilesTwice.class, "-Dferrule.cuda.path=" + empty)
        .assertEnded(1, "CudaUnavailableException", "libnvrtc.so.12", "pip install");
  }

  @Test
  void theCpuRefusesKernelsAndTextures() {
    var kernels = new CudaKernels(runtime.cpu());
    assertRefused(UnsupportedOperationException.class, () -> kernels.compile(SOURCE), "need a GPU");
    assertRefused(
        UnsupportedOperationException.class, () -> kernels.load(new byte[1]), "need a GPU");
    assertRefused(
        UnsupportedOperationException.class, () -> kernels.elementwise("x", "x"), "need a GPU");
    assertRefused(
        UnsupportedOperationException.class,
        () -> new CudaTextures(runtime.cpu()).newArray(DataType.UINT8, 1, 1),
        "need a GPU");
  }
}

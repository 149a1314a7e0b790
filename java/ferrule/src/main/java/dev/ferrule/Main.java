package dev.ferrule;

import java.net.URI;
import java.net.URL;
import java.nio.file.Path;
import java.util.Locale;

/** The jar's command line. */
final class Main {
  private static final String USAGE =
      """
      Usage: java -jar ferrule.jar doctor [--require gpu]
             java -jar ferrule.jar netlib

      doctor prints what was found, what was not, and the remedy.
      With --require gpu, the exit code is 1 unless a GPU is usable.

      netlib prints the JVM flag that makes dev.ludovic.netlib, and so Breeze, use Ferrule.
      """;

  private Main() {}

  public static void main(String[] arguments) {
    System.exit(
        switch (String.join(" ", arguments).replace('=', ' ').toLowerCase(Locale.ROOT)) {
          case "doctor" -> doctor(false);
          case "doctor --require gpu" -> doctor(true);
          case "netlib" -> netlib();
          case "--help", "-h", "help", "doctor --help" -> {
            System.out.print(USAGE);
            yield 0;
          }
          default -> {
            System.err.print(USAGE);
            yield 2;
          }
        });
  }

  private static int netlib() {
    URL jar = Main.class.getProtectionDomain().getCodeSource().getLocation();
    System.out.println("-javaagent:" + Path.of(URI.create(jar.toString())));
    return 0;
  }

  private static int doctor(boolean requireGpu) {
    try {
      Diagnosis diagnosis = CudaRuntime.getInstance().diagnose();
      System.out.print(diagnosis);
      return requireGpu && !diagnosis.gpuUsable() ? 1 : 0;
    } catch (CudaException | IllegalArgumentException e) {
      System.out.println("NO  library   " + e.getMessage());
      return 1;
    }
  }
}

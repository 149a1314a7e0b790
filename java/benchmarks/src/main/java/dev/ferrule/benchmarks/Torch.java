package dev.ferrule.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrule.CudaMemoryManager;
import dev.ferrule.benchmarks.Applications.Application;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Times the applications, and prints them and the rows already timed beside PyTorch's. */
final class Torch {
  private static final String SCRIPT = System.getProperty("ferrule.bench.torch", "torch_times.py");

  private Torch() {}

  static void print(Map<String, Double> rows, List<Application> applications)
      throws IOException, InterruptedException {
    Map<String, Double> ours = new LinkedHashMap<>(rows);
    Map<String, Double> targets = new HashMap<>();
    Map<String, Double> theirs;
    Path folder = Files.createTempDirectory("ferrule-bench");
    try {
      for (Application application : applications) {
        ours.put(application.name(), application.nanos().applyAsDouble(folder));
        targets.put(application.name(), application.target());
      }
      new CudaMemoryManager().trim();
      theirs = time(folder, List.copyOf(ours.keySet()));
    } finally {
      try (var files = Files.list(folder)) {
        for (Path file : files.toList()) {
          Files.delete(file);
        }
      }
      Files.delete(folder);
    }
    ours.keySet().removeIf(name -> !theirs.containsKey(name) && !targets.containsKey(name));
    if (!ours.isEmpty()) {
      Table.printHeader("Work", "Ferrule", "PyTorch", "Ratio", "Target");
    }
    ours.forEach(
        (name, nanos) -> {
          Double peer = theirs.get(name);
          System.out.println(
              peer == null
                  ? "| " + name + " | " + Table.format(nanos) + " | | | |"
                  : Table.line(name, nanos, peer, targets.getOrDefault(name, 0.0)));
        });
  }

  /** The script prints the rows that it knows. If it fails, its own message says why. */
  private static Map<String, Double> time(Path folder, List<String> names)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of("python3", SCRIPT, folder.toString()));
    command.addAll(names);
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    Map<String, Double> nanos = new HashMap<>();
    new String(process.getInputStream().readAllBytes(), UTF_8)
        .lines()
        .map(line -> line.split("\t", 2))
        .forEach(fields -> nanos.put(fields[0], Double.parseDouble(fields[1])));
    process.waitFor();
    return nanos;
  }
}

package dev.ferrule.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * One line of the table.
 *
 * @param target the least that the peer's time over ours should be, or 0 if there is no target
 * @param threads how many run at once; if negative, the other side is Ferrule on one thread, and
 *     the ratio is of throughputs
 */
record Row(
    String name, double target, Class<?> benchmark, int threads, Map<String, Object> parameters) {
  private static final int KIB = 1 << 10;
  private static final int MIB = 1 << 20;
  private static final String LAYER = "16384x3072x768";

  boolean needsGpu() {
    return !name.startsWith("cpu ");
  }

  static List<Row> all() {
    List<Row> rows = new ArrayList<>();
    addAllocation(rows);
    addTransfers(rows);
    addConstantsAndKernels(rows);
    addBlas(rows);
    addWorkloads(rows);
    Ops.addRows(rows);
    Mixed.addRows(rows);
    Routine.addRows(rows);
    return rows;
  }

  private static Row of(
      String name, double target, Class<?> benchmark, Map<String, Object> parameters) {
    return new Row(name, target, benchmark, 1, parameters);
  }

  private static String size(int bytes) {
    return bytes % MIB == 0
        ? bytes / MIB + " MiB"
        : bytes % KIB == 0 ? bytes / KIB + " KiB" : bytes + " B";
  }

  private static void addAllocation(List<Row> rows) {
    for (int bytes : new int[] {4 * KIB, MIB, 64 * MIB}) {
      rows.add(of("allocate " + size(bytes), 5, Allocate.Fixed.class, Map.of("bytes", bytes)));
    }
    rows.add(of("allocate mixed sizes", 0, Allocate.Mixed.class, Map.of("bytes", 64 * MIB)));
    rows.add(
        new Row("allocate 1 MiB, 8 threads", 5, Allocate.Fixed.class, 8, Map.of("bytes", MIB)));
    rows.add(of("allocate among a million, against a thousand", 0, Crowded.class, Map.of()));
    for (int bytes : new int[] {4 * KIB, 64 * MIB}) {
      rows.add(
          of("allocate pinned " + size(bytes), 100, Pinned.Allocate.class, Map.of("bytes", bytes)));
    }
  }

  private static void addTransfers(List<Row> rows) {
    for (boolean upload : new boolean[] {true, false}) {
      String verb = upload ? "upload " : "download ";
      for (int bytes :
          new int[] {4, 5000, 20_000, 256 * KIB, MIB, 3_000_000, 16 * MIB, 256 * MIB}) {
        double target = bytes < 16 * MIB ? 0.95 : upload && bytes == 256 * MIB ? 4 : 2;
        rows.add(
            of(
                verb + size(bytes),
                target,
                Transfer.class,
                Map.of("bytes", bytes, "upload", upload)));
      }
      for (int bytes : new int[] {4 * KIB, 64 * MIB}) {
        rows.add(
            of(
                verb + "pinned " + size(bytes),
                0.97,
                Pinned.Copy.class,
                Map.of("bytes", bytes, "upload", upload)));
      }
    }
    rows.add(of("cast to FLOAT16, against a copy", 0, Convert.class, Map.of("type", "FLOAT16")));
    rows.add(
        of(
            "transpose, against a copy",
            0,
            Convert.class,
            Map.of("type", "FLOAT32", "transposing", true)));
  }

  private static void addConstantsAndKernels(List<Row> rows) {
    rows.add(of("constant hit, against an upload", 50, Constants.Hit.class, Map.of()));
    rows.add(
        new Row("constant hits on 8 threads, against 1", 5, Constants.Hit.class, -8, Map.of()));
    rows.add(of("constant miss, against an upload", 1, Constants.Miss.class, Map.of()));
    rows.add(
        of(
            "constant miss and a wait, against an upload",
            0,
            Constants.Miss.class,
            Map.of("waiting", true)));
    for (String form :
        List.of(
            "FLOAT32 67108864 0", "FLOAT16 67108864 0", "FLOAT32 67108864 1", "FLOAT32 1024 0")) {
      String[] words = form.split(" ", -1);
      String name =
          "elementwise "
              + words[0]
              + " "
              + words[1]
              + (words[2].equals("0") ? "" : " misaligned")
              + ", against a copy";
      rows.add(
          of(
              name,
              words[1].equals("1024") ? 0 : 0.9,
              Elementwise.class,
              Map.of("type", words[0], "length", words[1], "offset", words[2])));
    }
    rows.add(of("graph of 20 gemms of 64, against plain calls", 2.5, Replay.class, Map.of()));
    rows.add(
        of(
            "graph of 20 gemms of 64, against a graph",
            1,
            Replay.class,
            Map.of("peerHasGraph", true)));
    rows.add(
        of(
            "graph of 20 gemms of 230, against a graph",
            0,
            Replay.class,
            Map.of("peerHasGraph", true, "size", 230)));
  }

  private static Row gemm(String type, Object size, int calls, double target) {
    String name = "gemm " + type + " " + size + (calls > 1 ? ", " + calls + " calls" : "");
    return of(name, target, Gemm.class, Map.of("size", size, "type", type, "calls", calls));
  }

  private static void addWorkloads(List<Row> rows) {
    rows.add(of("linear FLOAT32 " + LAYER + " RELU", 0.95, Linear.class, Map.of("size", LAYER)));
    for (int n : new int[] {256, 1024}) {
      rows.add(of("syrk FLOAT32 1000000x" + n, 0.95, Gram.class, Map.of("columns", n)));
    }
    for (String type : List.of("FLOAT32", "FLOAT64")) {
      for (int n : new int[] {256, 4096}) {
        String name = "heap gemm " + type + " " + n;
        rows.add(of(name, n == 4096 ? 3.5 : 0.95, HeapGemm.class, Map.of("size", n, "type", type)));
      }
    }
    double[] targets = {15, 5, 2, 0.95};
    for (int i = 0; i < targets.length; i++) {
      int n = 4 << i;
      String name = "batched gemm FLOAT32 " + n + "x" + n;
      rows.add(of(name, targets[i], Batched.class, Map.of("size", n)));
      if (n <= 16) {
        rows.add(
            of(
                name + ", against a copy",
                0,
                Batched.class,
                Map.of("size", n, "againstCopy", true)));
      }
    }
    for (int batch : new int[] {1, 32}) {
      rows.add(of("mlp, batch " + batch, 1.5, Mlp.Small.class, Map.of("batch", batch)));
    }
    rows.add(of("mlp, batch 16384", 2.5, Mlp.class, Map.of("batch", 16384)));
  }

  private static void addBlas(List<Row> rows) {
    for (int n : new int[] {16, 64, 200, 300}) {
      rows.add(gemm("FLOAT32", n, 100, 0.95));
    }
    rows.add(gemm("FLOAT32", 1024, 1, 1.3));
    rows.add(gemm("FLOAT32", 2048, 1, 2.2));
    rows.add(gemm("FLOAT32", 4096, 1, 2.8));
    rows.add(gemm("FLOAT32", 8192, 1, 2.8));
    rows.add(gemm("FLOAT32", LAYER, 1, 2.2));
    rows.add(gemm("FLOAT32", "3000x5000x1111", 1, 2.2));
    for (int n : new int[] {1024, 2048, 4096}) {
      String name = "gemm FLOAT32 " + n + ", normal times identity";
      rows.add(of(name, 0.9, Gemm.class, Map.of("size", n, "byIdentity", true)));
    }
    rows.add(gemm("FLOAT64", 16, 100, 0.95));
    rows.add(gemm("FLOAT64", 1000, 1, 0.95));
    rows.add(gemm("FLOAT64", 4096, 1, 0.95));
    for (String type : List.of("FLOAT32", "FLOAT64")) {
      for (int n : new int[] {256, 512, 1000, 2048}) {
        rows.add(
            of("cpu gemm " + type + " " + n, 0.9, CpuGemm.class, Map.of("size", n, "type", type)));
      }
    }
  }
}

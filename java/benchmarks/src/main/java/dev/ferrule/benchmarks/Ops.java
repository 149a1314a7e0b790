package dev.ferrule.benchmarks;

import static dev.ferrule.DataType.INT32;

import dev.ferrule.Activation;
import dev.ferrule.Adam;
import dev.ferrule.CudaOps;
import dev.ferrule.DataType;
import dev.ferrule.MatrixView;
import dev.ferrule.VectorView;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Setup;

/** One operation on large row-major matrices, against a plain copy that moves as many bytes. */
public class Ops extends GpuBenchmark {
  private static final int LENGTH = 1 << 27;

  /** An operation, and how many whole matrices it reads and writes. */
  public enum Kind {
    ADD(3),
    ADD_ROW(2),
    DIVIDE_BY_COLUMN(2),
    RELU(2),
    GELU(2),
    GELU_GRADIENT(3),
    ADAM(7),
    SUM_OF_ROWS(1),
    SUM_OF_COLUMNS(1),
    NORMALIZE(2),
    SOFTMAX(2),
    ARGMAX(1),
    TOP_10(1),
    GATHER(2);

    private final int passes;

    Kind(int passes) {
      this.passes = passes;
    }
  }

  @Param("ADD")
  Kind kind;

  @Param("FLOAT32")
  DataType type;

  @Param("1024")
  int columns;

  private Runnable ours;
  private Runnable copy;

  static void addRows(List<Row> rows) {
    for (Kind kind : Kind.values()) {
      rows.add(row(kind, DataType.FLOAT32, kind == Kind.TOP_10 ? 1 << 19 : 1024));
    }
    for (Kind kind : List.of(Kind.ADD, Kind.RELU, Kind.SUM_OF_ROWS, Kind.NORMALIZE)) {
      rows.add(row(kind, DataType.FLOAT16, 384));
    }
    rows.add(row(Kind.ADD_ROW, DataType.FLOAT32, 1001));
    rows.add(row(Kind.SUM_OF_COLUMNS, DataType.FLOAT64, 100));
  }

  private static Row row(Kind kind, DataType type, int columns) {
    String words = kind.name().toLowerCase(Locale.ROOT).replace('_', ' ');
    String name = "ops %s, %s rows of %d, against a copy".formatted(words, type, columns);
    return new Row(
        name, 0.85, Ops.class, 1, Map.of("kind", kind, "type", type, "columns", columns));
  }

  private MatrixView matrix(long rows, long width) {
    return Inputs.array(scope, type, rows * width).matrix(rows, width);
  }

  @Setup
  public void allocate() {
    var ops = new CudaOps(stream);
    int rows = LENGTH / columns;
    MatrixView x = matrix(rows, columns);
    MatrixView y = matrix(rows, columns);
    MatrixView z = matrix(rows, columns);
    MatrixView row = matrix(1, columns);
    MatrixView column = matrix(rows, 1);
    MatrixView indices = scope.zeros(INT32, 10L * rows).matrix(rows, 10);
    ours =
        switch (kind) {
          case ADD -> () -> ops.add(x, y, z);
          case ADD_ROW -> () -> ops.add(x, row, z);
          case DIVIDE_BY_COLUMN -> () -> ops.divide(x, column, z);
          case RELU -> () -> ops.activate(Activation.RELU, x, z);
          case GELU -> () -> ops.activate(Activation.GELU, x, z);
          case GELU_GRADIENT -> () -> ops.activationGradient(Activation.GELU, x, y, z);
          case ADAM -> {
            MatrixView square = matrix(rows, columns);
            ops.multiply(y, y, square);
            yield () -> ops.adam(new Adam(1e-3), 100, x, y, z, square);
          }
          case SUM_OF_ROWS -> () -> ops.sumOfEachRow(x, column.column(0));
          case SUM_OF_COLUMNS -> () -> ops.sumOfEachColumn(x, row.row(0));
          case NORMALIZE -> () -> ops.normalizeRows(x, z);
          case SOFTMAX -> () -> ops.softmax(x, z);
          case ARGMAX -> () -> ops.argmax(x, indices.column(0));
          case TOP_10 -> () -> ops.topK(x, z.block(0, 0, rows, 10), indices);
          case GATHER -> {
            VectorView chosen = scope.upload(new Random(1).ints(rows, 0, rows).toArray()).vector();
            yield () -> ops.gatherRows(x, chosen, z);
          }
        };
    copy = peer.copier(scope, (long) kind.passes * rows * columns * type.bytes());
  }

  @Benchmark
  public void ferrule() {
    ours.run();
    stream.synchronize();
  }

  @Benchmark
  public void peerCopy() {
    copy.run();
  }
}

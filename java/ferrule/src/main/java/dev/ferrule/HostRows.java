package dev.ferrule;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;

/** Primitive arrays of one length, one after another. */
final class HostRows extends HostData {
  private final Object[] rows;
  private final int width;

  HostRows(Object[] rows, DataType type) {
    super(type, (long) rows.length * width(rows), null, 0);
    this.rows = rows;
    width = width(rows);
    for (int row = 0; row < rows.length; row++) {
      if (lengthOf(rows, row) != width) {
        throw new IllegalArgumentException(
            "row " + row + " has " + lengthOf(rows, row) + " values, but row 0 has " + width);
      }
    }
  }

  private static int width(Object[] rows) {
    return rows.length == 0 ? 0 : lengthOf(rows, 0);
  }

  private static int lengthOf(Object[] rows, int row) {
    if (rows[row] == null) {
      throw new NullPointerException("row " + row + " is null");
    }
    return Array.getLength(rows[row]);
  }

  @Override
  void copyRun(boolean write, long index, int count, ByteBuffer packed) {
    int row = (int) (index / width);
    int column = (int) (index % width);
    var values = HostBuffer.viewLike(HostBuffer.wrap(rows[row]), packed);
    for (int done = 0; done < count; row++, column = 0) {
      int part = Math.min(count - done, width - column);
      HostBuffer.move(write, HostBuffer.wrap(rows[row]), column, part, values, done);
      done += part;
    }
  }
}

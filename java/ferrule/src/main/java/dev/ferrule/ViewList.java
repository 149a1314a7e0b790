package dev.ferrule;

/**
 * Packs a list of views into words for the native library. Neighbours that have one array and one
 * shape are a run, which is held and checked once: its length, the handle, the rows and their
 * stride, the columns and theirs, and then each view's offset.
 */
final class ViewList {
  private static final int HEADER = 6;

  private ViewList() {}

  static boolean hasHeapView(View[] views) {
    for (View view : views) {
      if (view.heap != null) {
        return true;
      }
    }
    return false;
  }

  /** The views must stay reachable for as long as the words are used. */
  static long[] pack(View[] views) {
    int runs = 0;
    for (int index = 0; index < views.length; index++) {
      runs += startsRun(views, index) ? 1 : 0;
    }
    long[] words = new long[Math.toIntExact((long) HEADER * runs + views.length)];
    for (int index = 0, header = 0, size = 0; index < views.length; index++) {
      View view = views[index].open();
      if (startsRun(views, index)) {
        header = size;
        words[header + 1] = view.handle;
        words[header + 2] = view.rows;
        words[header + 3] = view.rowStride;
        words[header + 4] = view.columns;
        words[header + 5] = view.columnStride;
        size += HEADER;
      }
      words[header]++;
      words[size++] = view.offset;
    }
    return words;
  }

  private static boolean startsRun(View[] views, int index) {
    if (index == 0) {
      return true;
    }
    View view = views[index];
    View last = views[index - 1];
    return view.handle != last.handle
        || view.rows != last.rows
        || view.rowStride != last.rowStride
        || view.columns != last.columns
        || view.columnStride != last.columnStride;
  }
}

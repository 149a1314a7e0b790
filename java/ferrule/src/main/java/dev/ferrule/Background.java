package dev.ferrule;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Daemon threads for work that waits. They end when idle. */
final class Background {
  private static final ExecutorService THREADS =
      Executors.newCachedThreadPool(task -> daemon("ferrule-background", task));

  private Background() {}

  static void run(Runnable task) {
    THREADS.execute(task);
  }

  /** A thread that keeps nothing of its maker's: no thread-local values and no class loader. */
  static Thread daemon(String name, Runnable task) {
    var thread = new Thread(null, task, name, 0, false);
    thread.setContextClassLoader(null);
    thread.setDaemon(true);
    return thread;
  }
}

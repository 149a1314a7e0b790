package dev.ferrule;

import jdk.jfr.FlightRecorder;

/** Whether the JDK's optional monitoring is there. A trimmed Java runtime may lack it. */
final class Monitoring {
  private static final boolean HAS_RECORDER = has("jdk.jfr");

  private Monitoring() {}

  static boolean has(String module) {
    return ModuleLayer.boot().findModule(module).isPresent();
  }

  /** Whether to call {@link FlightEvents}, whose classes are slow to load. */
  static boolean recorderIsOn() {
    return HAS_RECORDER && FlightRecorder.isInitialized();
  }
}

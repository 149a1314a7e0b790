package dev.ferrule;

import java.util.ArrayList;
import java.util.Locale;
import java.util.Optional;

/** The settings that Java acts on. The native library reads its own by the same rule. */
final class Settings {
  private Settings() {}

  /** The property {@code ferrule.a.b}, or else {@code FERRULE_A_B}. A blank value is absent. */
  static Optional<String> text(String name) {
    String variable = name.toUpperCase(Locale.ROOT).replace('.', '_');
    for (String value : new String[] {System.getProperty(name), System.getenv(variable)}) {
      if (value != null && !value.isBlank()) {
        return Optional.of(value.strip());
      }
    }
    return Optional.empty();
  }

  static boolean flag(String name, boolean otherwise) {
    String value = text(name).orElse(String.valueOf(otherwise));
    if (!value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) {
      throw new IllegalArgumentException(name + " is \"" + value + "\": it must be true or false");
    }
    return Boolean.parseBoolean(value);
  }

  /** Hands the system properties to the native library. */
  static void forward() {
    var names = new ArrayList<String>();
    var values = new ArrayList<String>();
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith("ferrule.")) {
        names.add(name);
        values.add(System.getProperty(name, ""));
      }
    }
    Native.start(names.toArray(new String[0]), values.toArray(new String[0]));
  }
}

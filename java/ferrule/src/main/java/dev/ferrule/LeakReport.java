package dev.ferrule;

import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A device's arrays and pinned buffers that nobody has closed. With {@code
 * -Dferrule.leaks.trace=true} they are grouped by where they were made; that makes each allocation
 * cost a stack trace.
 *
 * <pre>{@code
 * LeakReport report = memory.leakReport();
 * assertTrue(report.isEmpty(), report::toString);
 * }</pre>
 *
 * @param open those that are open now
 * @param collected those that became unreachable while open, which Ferrule then freed
 */
public record LeakReport(List<Group> open, List<Group> collected) {
  /**
   * Arrays that were made in one place.
   *
   * @param count how many
   * @param bytes their size together
   * @param origin the stack that made them, or nothing if stacks are not kept
   */
  public record Group(long count, long bytes, List<StackTraceElement> origin) {}

  /** Returns how many are open or were collected. */
  public long count() {
    return sum(open).count + sum(collected).count;
  }

  /** Returns the size of all that are open or were collected. */
  public long bytes() {
    return sum(open).bytes + sum(collected).bytes;
  }

  /** Returns whether everything has been closed. */
  public boolean isEmpty() {
    return count() == 0;
  }

  @Override
  public String toString() {
    String text =
        describe(open, "still open")
            + describe(collected, "never closed, and freed by the collector");
    return isEmpty() ? "No arrays are left open." : text.stripTrailing();
  }

  private static Group sum(List<Group> groups) {
    return groups.stream().reduce(new Group(0, 0, List.of()), LeakReport::plus);
  }

  private static Group plus(Group one, Group other) {
    return new Group(one.count + other.count, one.bytes + other.bytes, one.origin);
  }

  private static String describe(List<Group> groups, String state) {
    var text = new StringBuilder();
    for (Group group : groups) {
      text.append(group.count).append(group.count == 1 ? " array of " : " arrays of ");
      text.append(group.bytes).append(" bytes ").append(state);
      text.append(
          group.origin.isEmpty() ? "; -Dferrule.leaks.trace=true shows where from\n" : ", made\n");
      group.origin.forEach(frame -> text.append("\tat ").append(frame).append('\n'));
    }
    return text.toString();
  }

  /** Adds up arrays by their origin. */
  static final class Tally {
    private final Map<List<StackTraceElement>, Group> groups = new HashMap<>();

    void add(long bytes, @Nullable Throwable origin) {
      List<StackTraceElement> frames =
          origin == null
              ? List.of()
              : Arrays.stream(origin.getStackTrace())
                  .dropWhile(frame -> frame.getClassName().startsWith(Backstop.class.getName()))
                  .toList();
      groups.merge(frames, new Group(1, bytes, frames), LeakReport::plus);
    }

    /** The largest first. */
    List<Group> groups() {
      return groups.values().stream()
          .sorted(Comparator.comparingLong(Group::bytes).reversed())
          .toList();
    }
  }
}

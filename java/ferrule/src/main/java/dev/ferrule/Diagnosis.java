package dev.ferrule;

/**
 * What {@link CudaRuntime#diagnose} found.
 *
 * @param report what was found, what was not, and the remedy, for people to read
 * @param gpuUsable whether a GPU gave the right answer to a small matrix product
 */
public record Diagnosis(String report, boolean gpuUsable) {
  /** Returns the report. */
  @Override
  public String toString() {
    return report;
  }
}

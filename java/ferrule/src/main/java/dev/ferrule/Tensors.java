package dev.ferrule;

import java.util.Collection;
import java.util.Collections;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * The tensors that were read from a file, by name. Closing closes them all; each is an array of its
 * own, and may be closed earlier.
 *
 * <pre>{@code
 * try (Tensors model = files.readSafetensors(Path.of("model.safetensors"))) {
 *   blas.gemv(1, model.get("fc1.weight").matrix(), x.vector(), 0, y.vector());
 * }
 * }</pre>
 */
public final class Tensors implements AutoCloseable {
  private static final int LISTED = 50;

  private final Map<String, Tensor> tensors;
  private final Map<String, String> metadata;

  Tensors(Map<String, Tensor> tensors, Map<String, String> metadata) {
    this.tensors = Collections.unmodifiableMap(tensors);
    this.metadata = Collections.unmodifiableMap(metadata);
  }

  /**
   * Returns one tensor.
   *
   * @throws IllegalArgumentException if there is none of that name; the message lists the names
   */
  public Tensor get(String name) {
    Tensor tensor = tensors.get(name);
    if (tensor == null) {
      throw missing("get: there is", name, names());
    }
    return tensor;
  }

  /** Returns the names, sorted. */
  public Set<String> names() {
    return tensors.keySet();
  }

  /** Returns the tensors by name, as {@link CudaFiles#writeSafetensors} takes them. */
  public Map<String, Tensor> asMap() {
    return tensors;
  }

  /** Returns the texts that the file's writer attached, if any. */
  public Map<String, String> metadata() {
    return metadata;
  }

  /** Closes every tensor. Closing again does nothing. */
  @Override
  public void close() {
    tensors.values().forEach(Tensor::close);
  }

  @Override
  public String toString() {
    return "Tensors(" + listed(names()) + ")";
  }

  static IllegalArgumentException missing(String subject, String name, Collection<String> names) {
    return new IllegalArgumentException(
        subject + " no tensor '" + name + "' among [" + listed(names) + "]");
  }

  private static String listed(Collection<String> names) {
    String rest = names.size() > LISTED ? " and " + (names.size() - LISTED) + " more" : "";
    return names.stream().limit(LISTED).collect(Collectors.joining(", ", "", rest));
  }
}

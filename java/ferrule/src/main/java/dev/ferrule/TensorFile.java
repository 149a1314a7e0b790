package dev.ferrule;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/** An open file whose header has been checked. The name of a file's lone tensor is empty. */
final class TensorFile extends CudaResource {
  private static final DataType[] TYPES = DataType.values();

  TensorFile(long handle) {
    super(handle);
  }

  Set<String> names() {
    return new TreeSet<>(Arrays.asList(Native.tensorNames(this)));
  }

  Tensor readLone(CudaStream stream) throws IOException {
    return read(stream, List.of("")).get("");
  }

  /** Reads tensors whose names differ. If that fails, no array is left open. */
  Tensors read(CudaStream stream, Collection<String> chosen) throws IOException {
    String[] names = chosen.toArray(String[]::new);
    // A tensor that cannot be read is refused before anything is allocated.
    List<long[]> descriptions = new ArrayList<>();
    for (String name : names) {
      descriptions.add(Native.describeTensor(this, name));
    }
    try (MemoryScope scope = new MemoryScope(stream)) {
      Map<String, Tensor> tensors = new TreeMap<>();
      View[] arrays = new View[names.length];
      for (int i = 0; i < names.length; i++) {
        Tensor tensor = allocate(scope, descriptions.get(i));
        tensors.put(names[i], tensor);
        arrays[i] = tensor.vector();
      }
      Native.readTensors(stream.openId(), this, names, arrays);
      var result = new Tensors(tensors, metadata());
      tensors.values().forEach(tensor -> scope.keep(tensor.array()));
      return result;
    }
  }

  private static Tensor allocate(Allocator memory, long[] description) {
    return Tensor.of(
        memory.uninitialized(TYPES[(int) description[0]], description[1]),
        description[2] == 0 ? Layout.ROW_MAJOR : Layout.COLUMN_MAJOR,
        Arrays.copyOfRange(description, 3, description.length));
  }

  private Map<String, String> metadata() {
    Map<String, String> metadata = new TreeMap<>();
    String[] texts = Native.fileMetadata(this);
    for (int i = 0; i < texts.length; i += 2) {
      metadata.put(texts[i], texts[i + 1]);
    }
    return metadata;
  }
}

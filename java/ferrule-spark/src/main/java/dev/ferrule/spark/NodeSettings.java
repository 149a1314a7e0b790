package dev.ferrule.spark;

import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.apache.spark.SparkConf;
import org.apache.spark.resource.ResourceInformation;
import scala.Tuple2;

/**
 * What Spark's configuration and resources ask of Ferrule in one JVM.
 *
 * @param properties Ferrule's settings
 * @param assignedGpu the device that Spark's resource scheduling gave, such as {@code gpu:2}
 * @param deviceLimit the argument of {@code setDeviceLimit}
 */
record NodeSettings(
    Map<String, String> properties, Optional<String> assignedGpu, OptionalLong deviceLimit) {
  private static final String PREFIX = "spark.ferrule.";
  private static final String LIMIT = PREFIX + "memory.limit";

  static NodeSettings of(SparkConf conf, Map<String, ResourceInformation> resources) {
    Map<String, String> properties = new TreeMap<>(Map.of("ferrule.device", "cpu"));
    for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
      properties.put("ferrule." + setting._1(), setting._2());
    }
    Optional<String> gpu =
        Optional.ofNullable(resources.get("gpu"))
            .filter(resource -> resource.addresses().length > 0)
            .map(resource -> device(resource.addresses()[0]));
    if (gpu.isPresent()) {
      if (properties.containsKey("ferrule.gpus")) {
        throw new IllegalArgumentException(
            PREFIX + "gpus would renumber the GPUs that Spark assigns: remove it");
      }
      properties.put("ferrule.device", gpu.get());
    }
    return new NodeSettings(properties, gpu, deviceLimit(conf));
  }

  private static String device(String address) {
    if (!address.matches("\\d+")) {
      throw new IllegalArgumentException(
          "Spark assigned the GPU \""
              + address
              + "\", but Ferrule needs CUDA's number for it: have the discovery script print"
              + " numbers");
    }
    return "gpu:" + Integer.parseInt(address);
  }

  /** A product takes up to half of the device's limit, and every task may be in one at once. */
  private static OptionalLong deviceLimit(SparkConf conf) {
    if (!conf.contains(LIMIT)) {
      return OptionalLong.empty();
    }
    long bytes = conf.getSizeAsBytes(LIMIT);
    if (bytes <= 0) {
      throw new IllegalArgumentException(LIMIT + " is " + conf.get(LIMIT) + ": it must be over 0");
    }
    int cores = conf.getInt("spark.executor.cores", Runtime.getRuntime().availableProcessors());
    double tasks = Math.floor(cores / conf.getDouble("spark.task.cpus", 1));
    return OptionalLong.of((long) (bytes / Math.max(1, tasks / 2)));
  }
}

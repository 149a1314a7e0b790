package dev.ferrule.spark;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.spark.SparkConf;
import org.apache.spark.resource.ResourceInformation;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NodeSettingsTest {
  private final SparkConf conf = new SparkConf(false);

  private NodeSettings withGpus(String... addresses) {
    return NodeSettings.of(conf, Map.of("gpu", new ResourceInformation("gpu", addresses)));
  }

  @Test
  void withNoGpuAssignedTheDeviceIsTheCpu() {
    var cpu =
        new NodeSettings(Map.of("ferrule.device", "cpu"), Optional.empty(), OptionalLong.empty());
    assertEquals(cpu, NodeSettings.of(conf, Map.of()));
    assertEquals(cpu, withGpus());
  }

  @Test
  void settingsAreForwardedButAnAssignedGpuWins() {
    conf.set("spark.ferrule.device", "auto").set("spark.ferrule.cuda.path", "/opt/cuda");
    assertEquals(
        Map.of("ferrule.device", "auto", "ferrule.cuda.path", "/opt/cuda"),
        withGpus().properties());
    assertEquals("gpu:3", withGpus("3", "1").properties().get("ferrule.device"));
  }

  @ParameterizedTest
  @CsvSource({"1, 1, 1200", "2, 1, 1200", "3, 1, 800", "8, 1, 300", "9, 2, 600"})
  void tasksThatEachTakeHalfOfTheDeviceLimitFitTheLimit(String cores, String cpus, long mebibytes) {
    conf.set("spark.ferrule.memory.limit", "1200m");
    conf.set("spark.executor.cores", cores).set("spark.task.cpus", cpus);
    assertEquals(OptionalLong.of(mebibytes << 20), withGpus("0").deviceLimit());
  }

  @ParameterizedTest
  @CsvSource({
    "memory.limit, 0, 0, spark.ferrule.memory.limit is 0",
    "memory.limit, lots, 0, spark.ferrule.memory.limit",
    "gpus, 1, 0, spark.ferrule.gpus would renumber",
    "device, auto, MIG-1f, \"MIG-1f\""
  })
  void aBadSettingOrAddressIsNamed(String name, String value, String address, String message) {
    conf.set("spark.ferrule." + name, value);
    String text = assertThrows(IllegalArgumentException.class, () -> withGpus(address)).toString();
    assertTrue(text.contains(message), text);
  }
}

package dev.ferrule;

import static dev.ferrule.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.List;
import javax.management.JMX;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MonitoringTest extends DeviceFixture {
  @Test
  void theBeanShowsTheStatistics() throws Exception {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    var name =
        new ObjectName("dev.ferrule:type=Memory,device=" + device.toString().replace(":", ""));
    collectUntil(() -> server.isRegistered(name));
    scope.uninitialized(INT8, 12345);
    DeviceMemoryMXBean bean = JMX.newMXBeanProxy(server, name, DeviceMemoryMXBean.class);
    assertEquals(device.name(), bean.getDeviceName());
    assertEquals(memory.stats(), bean.getDeviceMemory());
    assertEquals(memory.pinnedStats(), bean.getPinnedMemory());
    assertEquals(constants.stats(), bean.getConstants());
  }

  @Test
  void theFlightRecorderSeesGrowthLargeTransfersAndRunningOut(@TempDir Path folder)
      throws Exception {
    memory.trim();
    long before = memory.stats().reservedBytes();
    Path file = folder.resolve("events.jfr");
    try (var recording = new Recording()) {
      recording.start();
      scope.upload(new byte[100 * MIB]).slice(0, 10).toByteArray();
      memory.setDeviceLimit(200 * MIB);
      assertRefused(CudaOutOfMemoryException.class, () -> memory.uninitialized(INT8, 201 * MIB));
      recording.dump(file);
    }
    List<String> events =
        RecordingFile.readAllEvents(file).stream()
            .filter(event -> event.getEventType().getName().startsWith("dev.ferrule."))
            .map(MonitoringTest::describe)
            .sorted()
            .toList();
    assertEquals(
        List.of(
            "dev.ferrule.OutOfMemory " + device + " " + 201 * MIB,
            "dev.ferrule.PoolGrowth " + device + " " + (memory.stats().reservedBytes() - before),
            "dev.ferrule.Transfer " + device + " " + 100 * MIB),
        events);
  }

  private static String describe(RecordedEvent event) {
    return event.getEventType().getName()
        + " "
        + event.getString("device")
        + " "
        + event.getLong("bytes");
  }
}

package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Optional;
import org.junit.jupiter.api.Test;

class DeviceTest extends DeviceFixture {
  @Test
  void theSuiteRunsOnTheKindOfDeviceThatWasAskedFor() {
    assertEquals(Settings.text("ferrule.device").orElseThrow().startsWith("gpu"), device.isGpu());
    assertSame(runtime, CudaRuntime.getInstance());
    assertSame(device, device.isGpu() ? runtime.gpus().get(device.index) : runtime.cpu());
  }

  @Test
  void aMissingGpuIsTheSameTypedErrorEveryTime() {
    for (int attempt = 0; attempt < 2; attempt++) {
      assertRefused(CudaUnavailableException.class, () -> runtime.gpu(runtime.gpuCount()), "GPU");
    }
    assertRefused(IllegalArgumentException.class, () -> runtime.gpu(-1), "-1");
  }

  @Test
  void propertiesDescribeTheDevice() {
    DeviceProperties properties = device.properties();
    assertFalse(device.name().isBlank());
    assertTrue(properties.multiprocessors() > 0);
    assertTrue(device.freeMemory() > 0 && device.freeMemory() <= properties.totalMemory());
    assertEquals(1, Long.bitCount(properties.allocationGranularity()));
    assertEquals(device.isGpu(), properties.isAtLeast(Architecture.MAXWELL));
    if (device.isGpu()) {
      assertTrue(
          properties.uuid().matches("GPU-\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}"),
          properties.uuid());
      assertTrue(
          properties.pciAddress().matches("\\p{XDigit}+:\\p{XDigit}{2}:\\p{XDigit}{2}\\.\\d"));
      assertTrue(Double.parseDouble(properties.driverVersion()) >= 12);
      assertEquals(64 << 10, properties.constantMemory());
      assertTrue(properties.sharedMemoryPerBlock() >= 48 << 10);
      assertTrue(runtime.allGpusAtLeast(Architecture.MAXWELL));
    }
    if (device.name().equals("NVIDIA H100 80GB HBM3")) {
      assertEquals(3.35e12, (double) properties.memoryBandwidth(), 0.01e12);
      assertTrue(
          properties.isAtLeast(Architecture.HOPPER)
              && !runtime.allGpusAtLeast(Architecture.BLACKWELL));
    }
  }

  @Test
  void aWarmDeviceIsHealthyAndHoldsNothingLive() {
    device.warmUp();
    runtime.synchronize();
    assertTrue(device.isHealthy());
    assertTrue(memory.stats().reservedBytes() > 0);
  }

  @Test
  void aThreadHasNoContextUntilOneIsMadeCurrent() throws Exception {
    inParallel(
        1,
        thread -> {
          assertEquals(Optional.empty(), runtime.currentGpu());
          if (device.isGpu()) {
            device.makeCurrent();
            assertEquals(Optional.of(device), runtime.currentGpu());
          } else {
            assertRefused(UnsupportedOperationException.class, device::makeCurrent, "GPU");
          }
        });
  }

  @Test
  void theDiagnosisNamesEachPart() {
    Diagnosis diagnosis = runtime.diagnose();
    assertEquals(runtime.gpuCount() > 0, diagnosis.gpuUsable(), diagnosis::report);
    for (String part :
        new String[] {"library", "cpu", "driver", "cuBLAS", "NVRTC", "default   " + device}) {
      assertTrue(diagnosis.report().contains(part), diagnosis::report);
    }
  }
}

package dev.ferrule;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/**
 * For what only a GPU does. A suite that was told to use a GPU and finds none fails before this.
 */
abstract class GpuFixture extends DeviceFixture {
  final CudaKernels kernels = new CudaKernels();
  private final List<CudaResource> resources = new ArrayList<>();

  @BeforeEach
  final void needsAGpu() {
    assumeTrue(device.isGpu(), "kernels and textures need a GPU");
  }

  @AfterEach
  final void closeResources() {
    resources.forEach(CudaResource::close);
  }

  final <R extends CudaResource> R closing(R resource) {
    resources.add(resource);
    return resource;
  }
}

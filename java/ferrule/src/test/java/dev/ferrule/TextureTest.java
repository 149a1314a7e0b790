package dev.ferrule;

import static dev.ferrule.DataType.FLOAT32;
import static dev.ferrule.DataType.INT32;
import static dev.ferrule.DataType.UINT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.Sampling.AddressMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TextureTest extends GpuFixture {
  private static final int POINTS = 256;
  private static final String SOURCE =
      """
      __global__ void sample(TEXEL* out, cudaTextureObject_t texture, const float3* points, int dimensions) {
        float3 p = points[threadIdx.x];
        out[threadIdx.x] = dimensions == 1 ? tex1D<TEXEL>(texture, p.x)
                         : dimensions == 2 ? tex2D<TEXEL>(texture, p.x, p.y) : tex3D<TEXEL>(texture, p.x, p.y, p.z);
      }
      __global__ void fetch(TEXEL* out, cudaTextureObject_t texture) {
        out[threadIdx.x] = tex1Dfetch<TEXEL>(texture, threadIdx.x);
      }
      """;

  private final CudaTextures textures = new CudaTextures();

  private CudaKernel kernel(String name, String type, int channels) {
    return closing(kernels.compile(SOURCE, "-DTEXEL=" + type + channels)).kernel(name);
  }

  private static List<Sampling> everySampling() {
    List<Sampling> all = new ArrayList<>();
    for (Sampling filter : List.of(Sampling.NEAREST, Sampling.LINEAR)) {
      all.addAll(List.of(filter, filter.withAddressMode(AddressMode.BORDER)));
      Arrays.stream(AddressMode.values())
          .forEach(mode -> all.add(filter.withNormalizedCoordinates().withAddressMode(mode)));
      all.add(
          new Sampling(
              AddressMode.WRAP,
              AddressMode.BORDER,
              AddressMode.MIRROR,
              filter.interpolated(),
              true,
              false));
    }
    return all;
  }

  @ParameterizedTest
  @CsvSource({"1, 1", "1, 4", "2, 1", "2, 2", "3, 2", "3, 4"})
  void anArraysTextureSamplesAsTheCpuComputes(int dimensions, int channels) {
    int[] extents = Arrays.copyOf(new int[] {7, 5, 3}, dimensions);
    float[] texels = randomFloats(channels * Arrays.stream(extents).reduce(1, (a, b) -> a * b));
    TextureArray array =
        closing(
            switch (dimensions) {
              case 1 -> textures.newArray(FLOAT32, channels, 7);
              case 2 -> textures.newArray(FLOAT32, channels, 7, 5);
              default -> textures.newArray(FLOAT32, channels, 7, 5, 3);
            });
    array.copyFrom(scope.upload(texels));
    CudaKernel sample = kernel("sample", "float", channels);
    for (Sampling sampling : everySampling()) {
      assertSamples(
          sample, closing(textures.bind(array, sampling)), sampling, texels, extents, channels);
    }
    PinnedBuffer back = scope.pinned(FLOAT32, texels.length);
    array.copyTo(back);
    assertArrayEquals(texels, back.toFloatArray());
  }

  @ParameterizedTest
  @CsvSource({"1, 5", "2, 1", "4, 5"})
  void aPitchedTextureSamplesAsTheCpuComputes(int channels, int height) {
    float[] texels = randomFloats(7 * height * channels);
    long pitch = textures.pitchedColumns(FLOAT32, 7L * channels);
    MatrixView image =
        scope
            .zeros(FLOAT32, height * pitch)
            .matrix(height, pitch)
            .block(0, 0, height, 7L * channels);
    image.copyFrom(scope.upload(texels).matrix(height, 7L * channels));
    CudaKernel sample = kernel("sample", "float", channels);
    for (Sampling sampling : everySampling()) {
      assertSamples(
          sample,
          closing(textures.bindPitched(image, channels, sampling)),
          sampling,
          texels,
          new int[] {7, height},
          channels);
    }
  }

  /** Samples inside and well outside the texture, never on the edge between two texels. */
  private void assertSamples(
      CudaKernel sample,
      CudaTexture texture,
      Sampling sampling,
      float[] texels,
      int[] extents,
      int channels) {
    double[][] points = new double[POINTS][3];
    float[] coordinates = new float[3 * POINTS];
    for (int point = 0; point < POINTS; point++) {
      for (int axis = 0; axis < extents.length; axis++) {
        points[point][axis] = (random.nextInt(-8 * extents[axis], 16 * extents[axis]) + 0.5) / 8;
        coordinates[3 * point + axis] =
            (float) (points[point][axis] / (sampling.normalizedCoordinates() ? extents[axis] : 1));
      }
    }
    CudaArray out = scope.uninitialized(FLOAT32, (long) POINTS * channels);
    sample.launch(
        LaunchShape.of(1, POINTS), out, texture, scope.upload(coordinates), extents.length);
    float[] expected = new float[POINTS * channels];
    for (int i = 0; i < expected.length; i++) {
      expected[i] =
          (float)
              sampled(sampling, texels, extents, points[i / channels], 0, i % channels, channels);
    }
    // The hardware's weights have 8 bits.
    assertArrayEquals(
        expected, out.toFloatArray(), sampling.interpolated() ? 0.012f : 0, sampling::toString);
  }

  /** By the formulas of CUDA's programming guide, one axis at a time. */
  private static double sampled(
      Sampling sampling,
      float[] texels,
      int[] extents,
      double[] point,
      int axis,
      int index,
      int stride) {
    if (axis == extents.length) {
      return texels[index];
    }
    double position = point[axis] - (sampling.interpolated() ? 0.5 : 0);
    int first = (int) Math.floor(position);
    double fraction = sampling.interpolated() ? position - first : 0;
    int extent = extents[axis];
    double sum = 0;
    for (int texel = first; texel <= first + 1; texel++) {
      int mirrored = Math.floorMod(texel, 2 * extent);
      int read =
          switch (List.of(sampling.x(), sampling.y(), sampling.z()).get(axis)) {
            case CLAMP -> Math.max(0, Math.min(extent - 1, texel));
            case BORDER -> texel;
            case WRAP -> Math.floorMod(texel, extent);
            case MIRROR -> Math.min(mirrored, 2 * extent - 1 - mirrored);
          };
      if (read >= 0 && read < extent) {
        double weight = texel == first ? 1 - fraction : fraction;
        sum +=
            weight
                * sampled(
                    sampling,
                    texels,
                    extents,
                    point,
                    axis + 1,
                    index + read * stride,
                    stride * extent);
      }
    }
    return sum;
  }

  @ParameterizedTest
  @CsvSource({
    "UINT8, uint, 4, 0",
    "INT8, int, 2, 0",
    "INT16, int, 1, 0",
    "INT32, int, 2, 0",
    "FLOAT16, float, 4, 0",
    "FLOAT32, float, 1, 0",
    "UINT8, float, 4, 255",
    "INT16, float, 2, 32767"
  })
  void linearMemoryIsFetchedInEveryTypePlainOrNormalised(
      DataType type, String readAs, int channels, int range) {
    int[] values = random.ints(8L * channels, type == UINT8 ? 0 : -100, 100).toArray();
    CudaArray array = scope.add(scope.upload(values).cast(type));
    Sampling sampling = range == 0 ? Sampling.NEAREST : Sampling.NEAREST.withNormalizedValues();
    CudaArray out = scope.uninitialized(readAs.equals("float") ? FLOAT32 : INT32, values.length);
    kernel("fetch", readAs, channels)
        .launch(LaunchShape.of(1, 8), out, closing(textures.bindLinear(array, channels, sampling)));
    double[] expected =
        Arrays.stream(values).mapToDouble(value -> (double) value / Math.max(1, range)).toArray();
    assertArrayEquals(expected, scope.add(out.cast(DataType.FLOAT64)).toDoubleArray(), 1e-6);
  }

  @Test
  void aTextureKeepsItsMemoryAndFollowsItsWritesUntilItIsClosed() {
    CudaKernel fetch = kernel("fetch", "float", 1);
    CudaArray out = scope.zeros(FLOAT32, 2);
    long before = memory.stats().liveBytes();
    CudaArray array = memory.zeros(FLOAT32, 130);
    CudaTexture texture = textures.bindLinear(array.slice(128, 2), 1);
    try (CudaStream slow = device.newStream()) {
      keepBusy(slow, 40);
      array.fill(5, slow);
    }
    array.close();
    memory.zeros(FLOAT32, 130).close();
    assertEquals(before + 520, memory.stats().liveBytes());
    fetch.launch(LaunchShape.of(1, 2), out, texture);
    texture.close();
    assertEquals(before, memory.stats().liveBytes());
    assertArrayEquals(new float[] {5, 5}, out.toFloatArray());
    assertRefused(
        IllegalStateException.class,
        () -> fetch.launch(LaunchShape.of(1, 2), out, texture),
        "texture is closed");
  }

  @Test
  void whatTheHardwareCannotDoIsRefusedWithTheLimit() {
    CudaArray floats = scope.zeros(FLOAT32, 1600);
    MatrixView image = floats.matrix(100, 16);
    Class<IllegalArgumentException> refused = IllegalArgumentException.class;
    assertRefused(
        refused,
        () -> textures.bindLinear(floats.slice(1, 8), 1),
        "multiple of 512 bytes",
        "4 past");
    assertRefused(refused, () -> textures.bindLinear(floats, 3), "1, 2 or 4", "not 3");
    assertRefused(
        refused, () -> textures.bindLinear(floats.slice(0, 6), 4), "6 elements", "4 channels");
    assertRefused(refused, () -> textures.bindLinear(floats, 1, Sampling.LINEAR), "no filter");
    assertRefused(
        refused,
        () -> textures.bindPitched(floats.matrix(160, 10), 1, Sampling.NEAREST),
        "40 bytes",
        "multiple of 32");
    assertRefused(
        refused, () -> textures.bindPitched(image.transpose(), 1, Sampling.NEAREST), "row-major");
    assertRefused(
        refused,
        () -> textures.bindPitched(image, 1, Sampling.NEAREST.withAddressMode(AddressMode.WRAP)),
        "normalised coordinates");
    assertRefused(
        refused,
        () -> textures.bindPitched(image, 1, Sampling.NEAREST.withNormalizedValues()),
        "FLOAT32");
    assertRefused(
        refused,
        () -> textures.bindPitched(scope.zeros(UINT8, 64).matrix(2, 32), 1, Sampling.LINEAR),
        "plain UINT8");
    assertRefused(
        refused,
        () ->
            textures.bindPitched(scope.zeros(UINT8, 32 * MIB).matrix(MIB, 32), 1, Sampling.NEAREST),
        "height is 1048576",
        "to 65000");
    assertRefused(
        refused, () -> textures.newArray(FLOAT32, 1, 4, 4, MIB), "depth is 1048576", "to 16384");
    assertRefused(refused, () -> textures.newArray(FLOAT32, 1, 4, 0), "height is 0");
    assertRefused(
        refused,
        () -> closing(textures.newArray(FLOAT32, 2, 5, 7)).copyFrom(floats),
        "70 elements",
        "1600");
    assertRefused(
        UnsupportedOperationException.class,
        () -> textures.newArray(DataType.FLOAT64, 1, 4),
        "FLOAT64");
  }

  @Test
  void aGraphKeepsItsKernelsAndTexturesAfterTheyAreClosed() {
    CudaArray source = scope.upload(new float[] {1, 2});
    CudaArray out = scope.zeros(FLOAT32, 2);
    CudaArray points = scope.upload(new float[] {1.5f, 0, 0, 1, 0, 0});
    CudaGraph graph =
        CudaGraph.record(
            stream -> {
              try (KernelModule module = new CudaKernels(stream).compile(SOURCE, "-DTEXEL=float1");
                  ElementwiseKernel scale = new CudaKernels(stream).elementwise("10 * x", "x");
                  TextureArray array = new CudaTextures(stream).newArray(FLOAT32, 1, 2);
                  CudaTexture texture = textures.bind(array, Sampling.LINEAR)) {
                array.copyFrom(source);
                module.kernel("sample").launch(LaunchShape.of(1, 2), out, texture, points, 1);
                scale.apply(out, out);
              }
            });
    memory.trim();
    source.copyFrom(new float[] {3, 4});
    closing(graph).replay();
    assertArrayEquals(new float[] {40, 35}, out.toFloatArray());
  }
}

package dev.ferrule;

import java.util.Objects;

/**
 * Binds texture objects, which replace the texture references that CUDA 12 removed. It costs
 * nothing to make.
 *
 * <pre>{@code
 * try (CudaTexture texture = textures.bindPitched(image, 1, Sampling.LINEAR)) {
 *   rotate.launch(LaunchShape.covering(width, height), output, texture, width, height, angle);
 * }
 * }</pre>
 *
 * <p>A texel has 1, 2 or 4 channels of UINT8, INT8, INT16, INT32, FLOAT16 or FLOAT32. Memory that
 * is misaligned or too large, and sampling that the hardware would not honour, are an {@link
 * IllegalArgumentException} that gives the limit. On the CPU each method throws {@link
 * UnsupportedOperationException}.
 */
public final class CudaTextures {
  private final CudaStream stream;

  /** Makes textures for the default device. */
  public CudaTextures() {
    this(CudaRuntime.getInstance().defaultDevice());
  }

  /** Makes textures for a device. */
  public CudaTextures(Device device) {
    this(device.defaultStream());
  }

  /** Makes textures for a stream's device, and texture arrays that copy on that stream. */
  public CudaTextures(CudaStream stream) {
    this.stream = Objects.requireNonNull(stream, "stream");
  }

  /**
   * Binds an array, which {@code tex1Dfetch} reads by index. A slice must start at 512 bytes or a
   * multiple.
   */
  public CudaTexture bindLinear(CudaArray array, int channels) {
    return bindLinear(array, channels, Sampling.NEAREST);
  }

  /**
   * As {@link #bindLinear(CudaArray, int)}. Of the sampling, only normalised values can be asked
   * for.
   */
  public CudaTexture bindLinear(CudaArray array, int channels, Sampling sampling) {
    return new CudaTexture(
        Native.bindLinear(stream.openId(), array.all(), channels, sampling.code()));
  }

  /**
   * Binds a row-major matrix, for {@code tex2D}. Each of its rows is a row of texels, with their
   * channels side by side. Its rows must be spaced as {@link #pitchedColumns} says.
   */
  public CudaTexture bindPitched(MatrixView image, int channels, Sampling sampling) {
    return new CudaTexture(
        Native.bindPitched(stream.openId(), image.open(), channels, sampling.code()));
  }

  /**
   * Returns how many columns to allocate for a pitched texture that has {@code columns}; bind the
   * {@link MatrixView#block} of those.
   */
  public long pitchedColumns(DataType type, long columns) {
    return Native.pitchedColumns(stream.device().index, type.code(), columns);
  }

  /** Binds a texture array, for {@code tex1D}, {@code tex2D} or {@code tex3D}. */
  public CudaTexture bind(TextureArray array, Sampling sampling) {
    return new CudaTexture(
        Native.bind(stream.openId(), Objects.requireNonNull(array), sampling.code()));
  }

  /** Returns an uninitialised texture array of one dimension. */
  public TextureArray newArray(DataType type, int channels, long width) {
    return newArray(type, channels, 1, width, 0, 0);
  }

  /** Returns an uninitialised texture array of two dimensions. */
  public TextureArray newArray(DataType type, int channels, long width, long height) {
    return newArray(type, channels, 2, width, height, 0);
  }

  /** Returns an uninitialised texture array of three dimensions. */
  public TextureArray newArray(DataType type, int channels, long width, long height, long depth) {
    return newArray(type, channels, 3, width, height, depth);
  }

  private TextureArray newArray(
      DataType type, int channels, int dimensions, long width, long height, long depth) {
    return new TextureArray(
        stream,
        Native.newArray(stream.openId(), type.code(), channels, dimensions, width, height, depth));
  }
}

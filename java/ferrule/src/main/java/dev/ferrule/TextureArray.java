package dev.ferrule;

/**
 * What CUDA calls an array: texels in the GPU's own layout, which only a texture can read. Its
 * memory comes straight from the driver, outside the pool and its limit.
 *
 * <pre>{@code
 * TextureArray volume = textures.newArray(DataType.FLOAT32, 1, width, height, depth);
 * volume.copyFrom(densities);
 * CudaTexture texture = textures.bind(volume, Sampling.LINEAR);
 * }</pre>
 */
public final class TextureArray extends CudaResource {
  private final CudaStream stream;

  TextureArray(CudaStream stream, long handle) {
    super(handle);
    this.stream = stream;
  }

  /**
   * Queues a copy of all the texels from an array of the same type, in which the channel varies
   * fastest, then the width, the height and the depth.
   */
  public void copyFrom(NativeArray source) {
    Native.copyTexels(stream.id, this, source.all(), true);
  }

  /** As {@link #copyFrom(NativeArray)}, on another stream. */
  public void copyFrom(NativeArray source, CudaStream stream) {
    Native.copyTexels(stream.openId(), this, source.all(), true);
  }

  /** The reverse of {@link #copyFrom(NativeArray)}. */
  public void copyTo(NativeArray target) {
    Native.copyTexels(stream.id, this, target.all(), false);
  }

  /** As {@link #copyTo(NativeArray)}, on another stream. */
  public void copyTo(NativeArray target, CudaStream stream) {
    Native.copyTexels(stream.openId(), this, target.all(), false);
  }
}

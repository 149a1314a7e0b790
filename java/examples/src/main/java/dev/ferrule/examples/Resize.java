package dev.ferrule.examples;

import dev.ferrule.CudaArray;
import dev.ferrule.CudaKernels;
import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaTexture;
import dev.ferrule.CudaTextures;
import dev.ferrule.DataType;
import dev.ferrule.KernelModule;
import dev.ferrule.LaunchShape;
import dev.ferrule.Sampling;
import dev.ferrule.TextureArray;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import javax.imageio.ImageIO;

/** Resizes an image with the texture unit's bilinear filter, and writes a PNG. It needs a GPU. */
public final class Resize {
  private static final String SOURCE =
      """
      // To shrink, each output pixel is the mean of several samples. The colours are premultiplied by alpha.
      extern "C" __global__ void resize(uchar4* out, cudaTextureObject_t image, int width, int height, int across, int down) {
        int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
        if (x >= width || y >= height) return;
        float4 sum = {};
        for (int j = 0; j < down; j++) {
          for (int i = 0; i < across; i++) {
            float4 c = tex2D<float4>(image, (x + (i + 0.5f) / across) / width, (y + (j + 0.5f) / down) / height);
            sum = {sum.x + c.x, sum.y + c.y, sum.z + c.z, sum.w + c.w};
          }
        }
        float scale = 255.0f / across / down;
        out[(long long)y * width + x] =
            make_uchar4(rintf(scale * sum.x), rintf(scale * sum.y), rintf(scale * sum.z), rintf(scale * sum.w));
      }
      """;

  private Resize() {}

  static BufferedImage resize(BufferedImage image, int width, int height) {
    var memory = new CudaMemoryManager();
    var textures = new CudaTextures();
    int across = (image.getWidth() + width - 1) / width;
    int down = (image.getHeight() + height - 1) / height;
    int[] resized = new int[Math.multiplyExact(width, height)];

    try (KernelModule module = new CudaKernels().compile(SOURCE);
        CudaArray pixels = memory.upload(bytesOf(image), DataType.UINT8);
        TextureArray texels =
            textures.newArray(DataType.UINT8, 4, image.getWidth(), image.getHeight());
        CudaTexture texture =
            textures.bind(
                texels, Sampling.LINEAR.withNormalizedCoordinates().withNormalizedValues());
        CudaArray out = memory.uninitialized(DataType.INT32, resized.length)) {
      texels.copyFrom(pixels);
      module
          .kernel("resize")
          .launch(LaunchShape.covering(width, height), out, texture, width, height, across, down);
      out.copyTo(resized);
    }
    var result = new BufferedImage(width, height, BufferedImage.TYPE_INT_ARGB_PRE);
    result.getRaster().setDataElements(0, 0, width, height, resized);
    return result;
  }

  /** Four bytes for each pixel, premultiplied so that transparent pixels lend no colour. */
  private static ByteBuffer bytesOf(BufferedImage image) {
    int width = image.getWidth();
    int height = image.getHeight();
    var premultiplied = new BufferedImage(width, height, BufferedImage.TYPE_INT_ARGB_PRE);
    premultiplied.createGraphics().drawImage(image, 0, 0, null);
    ByteBuffer bytes =
        ByteBuffer.allocate(Math.multiplyExact(4 * width, height)).order(ByteOrder.LITTLE_ENDIAN);
    bytes
        .asIntBuffer()
        .put((int[]) premultiplied.getRaster().getDataElements(0, 0, width, height, null));
    return bytes;
  }

  /** Takes an image file, the PNG file to write, and its width and height. */
  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 4
        || !(arguments[2] + " " + arguments[3]).matches("[1-9]\\d{0,4} [1-9]\\d{0,4}")) {
      System.err.println("Usage: Resize INPUT OUTPUT.png WIDTH HEIGHT");
      System.exit(2);
    }
    System.setProperty("java.awt.headless", "true");
    BufferedImage image = ImageIO.read(new File(arguments[0]));
    if (image == null) {
      throw new IOException(arguments[0] + " is not a PNG, JPEG, GIF, BMP or TIFF image");
    }
    ImageIO.write(
        resize(image, Integer.parseInt(arguments[2]), Integer.parseInt(arguments[3])),
        "png",
        new File(arguments[1]));
  }
}

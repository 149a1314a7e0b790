package dev.ferrule.examples;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.ferrule.CudaRuntime;
import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ResizeTest {
  @TempDir private File folder;

  /** Resizes one row of pixels, from a PNG file to a PNG file. */
  private int[] resized(int width, int... row) throws IOException {
    assumeTrue(CudaRuntime.getInstance().defaultDevice().isGpu(), "textures need a GPU");
    var image = new BufferedImage(row.length, 1, BufferedImage.TYPE_INT_ARGB);
    image.setRGB(0, 0, row.length, 1, row, 0, row.length);
    ImageIO.write(image, "png", new File(folder, "in.png"));
    Resize.main(new String[] {folder + "/in.png", folder + "/out.png", "" + width, "3"});
    return ImageIO.read(new File(folder, "out.png")).getRGB(0, 2, width, 1, null, 0, width);
  }

  @Test
  void enlargingInterpolates() throws IOException {
    assertArrayEquals(
        new int[] {0xffc80000, 0xff960a14, 0xff321e3c, 0xff002850},
        resized(4, 0xffc80000, 0xff002850));
  }

  @Test
  void shrinkingAveragesAndTransparentPixelsLendNoColour() throws IOException {
    assertArrayEquals(new int[] {0x550000ff}, resized(1, 0x00ff0000, 0xff0000ff, 0x00ff0000));
  }
}

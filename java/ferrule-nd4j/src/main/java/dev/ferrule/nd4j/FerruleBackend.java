package dev.ferrule.nd4j;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import org.nd4j.common.io.AbstractResource;
import org.nd4j.common.io.Resource;
import org.nd4j.linalg.cpu.nativecpu.CpuBackend;

/**
 * ND4J's CPU backend with a {@link FerruleExecutioner}. ND4J finds it by itself, and prefers it to
 * the stock CPU backend only if there is a device to offload to.
 */
public final class FerruleBackend extends CpuBackend {
  /** For ND4J's service loader. */
  public FerruleBackend() {}

  @Override
  public boolean isAvailable() {
    return Nd4jOffload.device().isPresent();
  }

  /** ND4J warns of each unavailable backend that it meets before the one that it takes. */
  @Override
  public int getPriority() {
    return super.getPriority() + (isAvailable() ? 1 : -1);
  }

  @Override
  public Resource getConfigurationResource() {
    Resource stock = super.getConfigurationResource();
    // Of two lines with one key, the later wins.
    byte[] line = ("\nopexec=" + FerruleExecutioner.class.getName()).getBytes(ISO_8859_1);
    return new AbstractResource() {
      @Override
      public InputStream getInputStream() throws IOException {
        return new SequenceInputStream(stock.getInputStream(), new ByteArrayInputStream(line));
      }

      @Override
      public String getDescription() {
        return stock.getDescription() + " with Ferrule's executioner";
      }
    };
  }
}

package dev.ferrule.nd4j;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.ferrule.CudaMemoryManager;
import dev.ferrule.CudaRuntime;
import dev.ferrule.DataType;
import dev.ferrule.Device;
import dev.ferrule.MatrixView;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.OpContext;
import org.nd4j.linalg.api.ops.impl.reduce.Mmul;
import org.nd4j.linalg.factory.Nd4j;

/** Which products are taken, and what a failure leaves. */
class OffloaderTest extends Fixture {
  private final Device device = Nd4jOffload.device().orElseThrow();

  /** An executioner cannot be made before ND4J has started. */
  @BeforeAll
  static void startNd4j() {
    assertEquals(FerruleExecutioner.class, Nd4j.getExecutioner().getClass());
  }

  @ParameterizedTest
  @CsvSource({
    "512, 512, 512, true",
    "500, 500, 500, false",
    "256, 2048, 2048, true",
    "64, 2048, 2048, false",
    "2048, 64, 2048, false"
  })
  void byDefaultOnlyLargeThickProductsAreTaken(int m, int k, int n, boolean taken) {
    OpContext context = Nd4j.getExecutioner().buildContext();
    context.setInputArrays(Nd4j.create(m, k), Nd4j.create(k, n));
    context.setOutputArrays(Nd4j.create(m, n));
    assertEquals(taken, new Offloader(device, false).wants(Product.of(context)));
  }

  @ParameterizedTest
  @ValueSource(doubles = {0, 2})
  void aFaultEndsOffloadingAndNoResultIsWrong(double beta) {
    Offloader offloader = failingOnce(() -> CudaRuntime.getInstance().gpu(9999));
    multiplyTwice(offloader, beta);
    assertEquals(new OffloadStats(0, 0, 1), offloader.stats());
  }

  @ParameterizedTest
  @ValueSource(doubles = {0, 2})
  void offloadingGoesOnAfterALackOfMemory(double beta) {
    var memory = new CudaMemoryManager(device);
    Offloader offloader = failingOnce(() -> memory.zeros(DataType.INT8, 1L << 50).close());
    multiplyTwice(offloader, beta);
    assertEquals(new OffloadStats(1, 2 * M * K * N, 1), offloader.stats());
  }

  /** Its first product spoils part of its output, and then fails. */
  private Offloader failingOnce(Runnable failure) {
    return new Offloader(device, true) {
      @Override
      void gemm(double alpha, MatrixView a, MatrixView b, MatrixView c) {
        super.gemm(alpha, a, b, c);
        if (stats().failures() == 0) {
          super.gemm(Double.NaN, a.block(0, 0, 2, K), b, c.block(0, 0, 2, N));
          failure.run();
        }
      }
    };
  }

  private void multiplyTwice(Offloader offloader, double beta) {
    var executioner = new FerruleExecutioner(offloader);
    for (char order : "cf".toCharArray()) {
      INDArray a = matrix(M, K, 'c');
      INDArray b = matrix(K, N, 'f');
      INDArray c = matrix(M, N, order);
      double[][] expected = product(3, a, b, beta, c);
      assertHolds(expected, executioner.exec(new Mmul(a, b, c, 3, beta, null))[0]);
    }
  }
}

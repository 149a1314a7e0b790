package dev.ferrule.nd4j;

import org.jspecify.annotations.Nullable;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.api.ops.CustomOp;
import org.nd4j.linalg.api.ops.OpContext;
import org.nd4j.linalg.cpu.nativecpu.ops.NativeOpExecutioner;

/** ND4J's CPU executioner, but for the matrix products that Ferrule takes. */
public final class FerruleExecutioner extends NativeOpExecutioner {
  private final @Nullable Offloader offloader;

  /** For ND4J, which has this class's name from {@link FerruleBackend}. */
  public FerruleExecutioner() {
    this(Nd4jOffload.OFFLOADER);
  }

  FerruleExecutioner(@Nullable Offloader offloader) {
    this.offloader = offloader;
  }

  @Override
  public INDArray[] exec(CustomOp op, OpContext context) {
    Product product = "matmul".equals(op.opName()) ? Product.of(context) : null;
    if (offloader != null && product != null && offloader.wants(product)) {
      long start = profilingConfigurableHookIn(op, context);
      if (offloader.run(product)) {
        profilingConfigurableHookOut(op, context, start);
        return new INDArray[] {product.c().array()};
      }
    }
    return super.exec(op, context);
  }
}

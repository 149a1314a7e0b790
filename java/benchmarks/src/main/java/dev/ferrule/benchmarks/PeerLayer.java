package dev.ferrule.benchmarks;

import static dev.ferrule.benchmarks.Peer.check;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_EPILOGUE_BIAS;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_EPILOGUE_RELU_BIAS;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_MATMUL_DESC_BIAS_POINTER;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_MATMUL_DESC_EPILOGUE;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_MATMUL_DESC_TRANSA;
import static org.bytedeco.cuda.global.cublas.CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
import static org.bytedeco.cuda.global.cublas.CUBLAS_COMPUTE_32F;
import static org.bytedeco.cuda.global.cublas.CUBLAS_OP_T;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmul;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulAlgoGetHeuristic;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulDescCreate;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulDescDestroy;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulDescSetAttribute;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulPreferenceCreate;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulPreferenceDestroy;
import static org.bytedeco.cuda.global.cublas.cublasLtMatmulPreferenceSetAttribute;
import static org.bytedeco.cuda.global.cublas.cublasLtMatrixLayoutCreate;
import static org.bytedeco.cuda.global.cublas.cublasLtMatrixLayoutDestroy;
import static org.bytedeco.cuda.global.cudart.CUDA_R_32F;

import java.util.function.ToIntFunction;
import org.bytedeco.cuda.cublas.cublasLtContext;
import org.bytedeco.cuda.cublas.cublasLtMatmulAlgo_t;
import org.bytedeco.cuda.cublas.cublasLtMatmulDescOpaque_t;
import org.bytedeco.cuda.cublas.cublasLtMatmulHeuristicResult_t;
import org.bytedeco.cuda.cublas.cublasLtMatmulPreferenceOpaque_t;
import org.bytedeco.cuda.cublas.cublasLtMatrixLayoutOpaque_t;
import org.bytedeco.javacpp.IntPointer;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;

/** An FP32 layer as one call of cuBLASLt, with the bias and ReLU fused and the plan made once. */
final class PeerLayer {
  /** A handle of cuBLAS is one of cuBLASLt too. */
  private static final cublasLtContext LT = new cublasLtContext(Peer.BLAS);

  private final cublasLtMatmulHeuristicResult_t best = new cublasLtMatmulHeuristicResult_t();
  private final cublasLtMatmulAlgo_t algorithm;
  private final cublasLtMatmulDescOpaque_t description;
  private final cublasLtMatrixLayoutOpaque_t ofWeights;
  private final cublasLtMatrixLayoutOpaque_t ofInput;
  private final cublasLtMatrixLayoutOpaque_t ofOutput;

  /** The matrices are row-major, and the weights have a row for each output. */
  PeerLayer(Peer peer, int batch, int inputs, int outputs, Pointer bias, boolean relu) {
    description =
        new cublasLtMatmulDescOpaque_t(
            create(out -> cublasLtMatmulDescCreate(out, CUBLAS_COMPUTE_32F, CUDA_R_32F)));
    int epilogue = relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
    set(CUBLASLT_MATMUL_DESC_TRANSA, new IntPointer(1).put(CUBLAS_OP_T));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, new IntPointer(1).put(epilogue));
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, new LongPointer(1).put(bias.address()));
    ofWeights = layout(peer, inputs, outputs);
    ofInput = layout(peer, inputs, batch);
    ofOutput = layout(peer, outputs, batch);

    var preference =
        new cublasLtMatmulPreferenceOpaque_t(create(out -> cublasLtMatmulPreferenceCreate(out)));
    var room = new LongPointer(1).put(Peer.WORKSPACE_BYTES);
    check(
        cublasLtMatmulPreferenceSetAttribute(
            preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, room, Long.BYTES));
    int[] found = {0};
    check(
        cublasLtMatmulAlgoGetHeuristic(
            LT, description, ofWeights, ofInput, ofOutput, ofOutput, preference, 1, best, found));
    check(cublasLtMatmulPreferenceDestroy(preference));
    if (found[0] == 0) {
      throw new IllegalStateException("cuBLASLt has no algorithm for the layer");
    }
    algorithm = best.algo();
    peer.onClose(() -> check(cublasLtMatmulDescDestroy(description)));
  }

  private static Pointer create(ToIntFunction<PointerPointer<?>> call) {
    try (var out = new PointerPointer<>(1)) {
      check(call.applyAsInt(out));
      return out.get(0);
    }
  }

  private static cublasLtMatrixLayoutOpaque_t layout(Peer peer, int rows, int columns) {
    var layout =
        new cublasLtMatrixLayoutOpaque_t(
            create(out -> cublasLtMatrixLayoutCreate(out, CUDA_R_32F, rows, columns, rows)));
    peer.onClose(() -> check(cublasLtMatrixLayoutDestroy(layout)));
    return layout;
  }

  private void set(int name, Pointer value) {
    check(cublasLtMatmulDescSetAttribute(description, name, value, value.sizeof()));
  }

  void queue(Pointer input, Pointer weights, Pointer output) {
    check(
        cublasLtMatmul(
            LT,
            description,
            Peer.ONE,
            weights,
            ofWeights,
            input,
            ofInput,
            Peer.ZERO,
            output,
            ofOutput,
            output,
            ofOutput,
            algorithm,
            Peer.WORKSPACE,
            Peer.WORKSPACE_BYTES,
            Peer.STREAM));
  }
}

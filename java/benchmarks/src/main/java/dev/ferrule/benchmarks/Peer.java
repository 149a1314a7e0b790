package dev.ferrule.benchmarks;

import static org.bytedeco.cuda.global.cublas.cublasCreate_v2;
import static org.bytedeco.cuda.global.cublas.cublasSetStream_v2;
import static org.bytedeco.cuda.global.cublas.cublasSetWorkspace_v2;
import static org.bytedeco.cuda.global.cudart.cudaDeviceGetDefaultMemPool;
import static org.bytedeco.cuda.global.cudart.cudaFreeAsync;
import static org.bytedeco.cuda.global.cudart.cudaFreeHost;
import static org.bytedeco.cuda.global.cudart.cudaMalloc;
import static org.bytedeco.cuda.global.cudart.cudaMallocAsync;
import static org.bytedeco.cuda.global.cudart.cudaMallocHost;
import static org.bytedeco.cuda.global.cudart.cudaMemPoolAttrReleaseThreshold;
import static org.bytedeco.cuda.global.cudart.cudaMemPoolSetAttribute;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDeviceToDevice;
import static org.bytedeco.cuda.global.cudart.cudaStreamCreateWithFlags;
import static org.bytedeco.cuda.global.cudart.cudaStreamNonBlocking;
import static org.bytedeco.cuda.global.cudart.cudaStreamSynchronize;

import dev.ferrule.CudaArray;
import dev.ferrule.DataType;
import dev.ferrule.MemoryScope;
import java.util.ArrayList;
import java.util.List;
import org.bytedeco.cuda.cublas.cublasContext;
import org.bytedeco.cuda.cudart.CUmemPoolHandle_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.javacpp.FloatPointer;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;

/**
 * JavaCPP as an expert sets it up: one stream, one handle with a workspace of its own, and a pool
 * that keeps its memory. An instance frees what it allocated.
 */
final class Peer implements AutoCloseable {
  static final CUstream_st STREAM = newStream();
  static final CUmemPoolHandle_st POOL = new CUmemPoolHandle_st();
  static final cublasContext BLAS = new cublasContext();
  static final Pointer WORKSPACE = new Pointer();
  static final long WORKSPACE_BYTES = 32 << 20;
  static final FloatPointer ONE = new FloatPointer(1).put(1);
  static final FloatPointer ZERO = new FloatPointer(1).put(0);

  static {
    check(cudaDeviceGetDefaultMemPool(POOL, 0));
    check(
        cudaMemPoolSetAttribute(
            POOL, cudaMemPoolAttrReleaseThreshold, new LongPointer(1).put(-1L)));
    check(cudaMalloc(WORKSPACE, WORKSPACE_BYTES));
    check(cublasCreate_v2(BLAS));
    check(cublasSetStream_v2(BLAS, STREAM));
    check(cublasSetWorkspace_v2(BLAS, WORKSPACE, WORKSPACE_BYTES));
  }

  private final List<Runnable> frees = new ArrayList<>();

  static void check(int status) {
    if (status != 0) {
      throw new IllegalStateException("The peer failed with status " + status);
    }
  }

  static CUstream_st newStream() {
    var stream = new CUstream_st();
    check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    return stream;
  }

  static void synchronize() {
    check(cudaStreamSynchronize(STREAM));
  }

  Pointer device(long bytes) {
    var pointer = new Pointer();
    check(cudaMallocAsync(pointer, bytes, STREAM));
    frees.add(() -> check(cudaFreeAsync(pointer, STREAM)));
    return pointer;
  }

  /** The peer's own copy of one of our arrays, so that both sides work on the same values. */
  Pointer copyOf(CudaArray array) {
    array.synchronize();
    Pointer copy = device(array.bytes());
    copy(copy, Inputs.pointerTo(array), array.bytes());
    return copy;
  }

  /** Copies within the device, and waits. */
  static void copy(Pointer to, Pointer from, long bytes) {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, STREAM));
    synchronize();
  }

  /**
   * Returns a copy of random data, and the wait for it, that reads and writes so many bytes in all.
   */
  Runnable copier(MemoryScope scope, long traffic) {
    Pointer from = copyOf(Inputs.array(scope, DataType.FLOAT64, Math.max(64 << 20, traffic / 16)));
    Pointer to = device(traffic / 2);
    return () -> copy(to, from, traffic / 2);
  }

  Pointer pinned(long bytes) {
    var pointer = new Pointer();
    check(cudaMallocHost(pointer, bytes));
    frees.add(() -> check(cudaFreeHost(pointer)));
    return pointer;
  }

  void onClose(Runnable free) {
    frees.add(free);
  }

  @Override
  public void close() {
    synchronize();
    frees.forEach(Runnable::run);
    frees.clear();
  }
}

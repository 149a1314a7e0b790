package dev.ferrule;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The entry points of the Rust library, which {@link CudaRuntime} loads.
 *
 * <p>A device is its index among the GPUs, or -1 for the CPU. A type is its ordinal. A method's
 * name begins the message of each exception that it throws.
 */
final class Native {
  private Native() {}

  static native String[] signatures();

  /** Returns whether this call was the one that closed the handle. */
  static native boolean close(long handle);

  static native boolean isOpen(long handle);

  // Devices

  static native void start(String[] settingNames, String[] settingValues);

  static native int gpuCount();

  static native int defaultDevice();

  /** Returns one text if the CPU is the default for want of a GPU, and else none. */
  static native String[] fallbackReason();

  static native int currentGpu();

  /** Returns the report, and "true" if a GPU is usable. */
  static native String[] diagnose();

  static native String[] device(int device);

  static native long[] deviceFigures(int device);

  static native long freeMemory(int device);

  static native void synchronizeDevice(int device);

  static native void warmUp(int device);

  static native boolean isHealthy(int device);

  static native void makeCurrent(int device);

  // Streams

  static native long defaultStream(int device);

  /** Returns the stream, and the handle that gives it back. */
  static native long[] newStream(int device);

  static native void synchronize(long stream);

  static native boolean isIdle(long stream);

  static native long rawStream(long stream);

  static native long record(long stream);

  static native void waitFor(long stream, long event);

  static native boolean isDone(long event);

  static native void synchronizeEvent(long event);

  static native long elapsedSince(long end, long start);

  // Memory

  static native long allocate(long stream, boolean pinned, int type, long length);

  static native long wrap(
      long stream, long address, int type, long length, @Nullable Runnable deleter);

  static native long release(long array);

  static native void freeAddress(int device, long address);

  static native int ownership(long array);

  static native boolean isReadOnly(long array);

  static native long address(View array);

  /** Returns a second handle to the same memory. */
  static native long retain(long array);

  static native ByteBuffer window(View array);

  static native void synchronizeArray(long array);

  static native long[] stats(int device, boolean pinned);

  static native long grown(int device, boolean pinned);

  static native void setDeviceLimit(int device, long bytes);

  static native void trim(int device);

  // Arrays

  static native ByteBuffer bytesAt(long address, long bytes);

  static native void upload(long stream, View to, HostData from);

  static native void download(long stream, View from, HostData to);

  static native void copy(long stream, View to, View from);

  static native void cast(long stream, View to, View from);

  static native void fill(long stream, View to, double value);

  static native void fill(long stream, View to, long value);

  static native void fillBytes(long stream, View to, byte value);

  // BLAS

  static native void gemm(long stream, double alpha, View a, View b, double beta, View c);

  static native void gemv(long stream, double alpha, View a, View x, double beta, View y);

  static native void axpy(long stream, double alpha, View x, View y);

  static native void scal(long stream, double alpha, View x);

  static native double dot(long stream, View x, View y);

  static native double nrm2(long stream, View x);

  // Constants

  /** {@code values} must be a primitive array of that element type and length. */
  static native long getConstantBuffer(
      long stream, Object values, int element, long length, int type);

  static native long[] constantStats(int device);

  static native void setCacheLimit(int device, long bytes);

  static native void purgeConstants(int device);
}

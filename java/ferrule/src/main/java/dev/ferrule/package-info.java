/**
 * GPU memory, arrays, constants and BLAS, with a CPU backend for machines that have no GPU.
 *
 * <pre>{@code
 * var memory = new CudaMemoryManager();
 * try (CudaArray x = memory.upload(new float[] {3, 4})) {
 *   double length = new CudaBlas().nrm2(x.vector());
 * }
 * }</pre>
 *
 * <p>Any thread may call anything. Work is queued on a {@link dev.ferrule.CudaStream} and looks
 * synchronous: whatever returns data to the host waits for it, and uses of one array on several
 * streams are ordered as they were called.
 *
 * <p>These exceptions can come from any call, and are thrown before anything is written:
 *
 * <ul>
 *   <li>{@link java.lang.NullPointerException} for a null argument;
 *   <li>{@link java.lang.IllegalArgumentException} for shapes, types or devices that do not match,
 *       and for an output that overlaps an input;
 *   <li>{@link java.lang.IndexOutOfBoundsException} for a range outside its array;
 *   <li>{@link java.lang.IllegalStateException} for anything that is closed;
 *   <li>{@link java.lang.UnsupportedOperationException} for a write to a read-only array, and for
 *       what a device or an element type cannot do.
 * </ul>
 *
 * <p>Failures of the device are {@link dev.ferrule.CudaException}s.
 */
@NullMarked
package dev.ferrule;

import org.jspecify.annotations.NullMarked;

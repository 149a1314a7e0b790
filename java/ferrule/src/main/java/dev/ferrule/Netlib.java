package dev.ferrule;

import java.lang.reflect.InvocationTargetException;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Makes {@code dev.ludovic.netlib}, the BLAS of Breeze and Spark, use Ferrule.
 *
 * <pre>{@code
 * Netlib.install(); // before netlib's first use
 * runTheProgram();
 * System.out.println(BlasCounters.read());
 * }</pre>
 *
 * <p>The JVM flag {@code -javaagent:ferrule.jar} does the same with no change of code.
 */
public final class Netlib {
  private static final String BLAS = "dev.ludovic.netlib.blas.BLAS";
  private static final String LIBRARY_PATH = "dev.ludovic.netlib.blas.nativeLibPath";

  private Netlib() {}

  /**
   * Points netlib at the copy of the native library that this API uses, so that both have the same
   * settings, devices and {@linkplain BlasCounters counters}, and checks that a call arrives. It
   * may be called again.
   *
   * @return the GPU that large calls may use, already started, or the CPU if there is none
   * @throws IllegalStateException if netlib is not on the class path, or has chosen or been told to
   *     choose another library
   * @throws CudaUnavailableException if the native library does not load, or the GPU that the
   *     settings ask for is missing or unusable
   */
  public static Device install() {
    Class<?> blas =
        find()
            .orElseThrow(
                () ->
                    new IllegalStateException(
                        BLAS
                            + " is not on the class path: add dev.ludovic.netlib:blas, 3 or"
                            + " newer"));
    Device device = offer();
    checkChoice(blas);
    return device;
  }

  /**
   * The entry point of {@code -javaagent}, which ends the JVM with a message if {@link #install}
   * would throw. A netlib that only a later class loader has is directed too, but not checked.
   */
  public static void premain(@Nullable String options) {
    try {
      if (options != null && !options.isEmpty()) {
        throw new IllegalArgumentException("the agent takes no options, but got " + options);
      }
      offer();
      find().ifPresent(Netlib::checkChoice);
    } catch (RuntimeException e) {
      // The JVM answers an agent's exception by aborting.
      System.err.println("Ferrule: " + e.getMessage());
      System.exit(1);
    }
  }

  private static Device offer() {
    CudaRuntime runtime = CudaRuntime.getInstance();
    String ours = runtime.library.file().toString();
    String named = System.getProperty(LIBRARY_PATH, ours);
    if (!named.equals(ours)) {
      throw new IllegalStateException(
          "netlib is told to use " + named + ": remove -D" + LIBRARY_PATH + " to use Ferrule");
    }
    Device device = runtime.device(Native.standardBlasGpu());
    if (device.isGpu()) {
      // netlib holds up the collector during a call, so no call should have to start CUDA.
      device.warmUp();
    }
    System.setProperty(LIBRARY_PATH, ours);
    return device;
  }

  private static Optional<Class<?>> find() {
    ClassLoader[] loaders = {
      Thread.currentThread().getContextClassLoader(), Netlib.class.getClassLoader()
    };
    for (ClassLoader loader : loaders) {
      try {
        return Optional.of(Class.forName(BLAS, false, loader));
      } catch (ClassNotFoundException e) {
        // The next loader may have it.
      }
    }
    return Optional.empty();
  }

  /** netlib does not tell which native library it has, so only a counted call can show it. */
  private static void checkChoice(Class<?> blas) {
    long before = BlasCounters.read().calls();
    Object chosen;
    try {
      chosen = blas.getMethod("getInstance").invoke(null);
      blas.getMethod("dscal", int.class, double.class, double[].class, int.class)
          .invoke(chosen, 1, 2.0, new double[1], 1);
    } catch (ReflectiveOperationException e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      throw new IllegalStateException("netlib does not work: " + cause, cause);
    }
    if (BlasCounters.read().calls() == before) {
      String name = chosen.getClass().getSimpleName();
      throw new IllegalStateException(
          name.equals("JNIBLAS")
              ? "netlib has already chosen another native BLAS: install Ferrule before anything"
                  + " uses netlib or loads a BLAS or LAPACK"
              : "netlib has already chosen its own "
                  + name
                  + ": install Ferrule before anything uses netlib, and leave"
                  + " dev.ludovic.netlib.blas.allowNative unset");
    }
  }
}

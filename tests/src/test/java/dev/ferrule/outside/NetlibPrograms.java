package dev.ferrule.outside;

import breeze.linalg.DenseMatrix;
import breeze.linalg.operators.HasOps;
import dev.ferrule.BlasCounters;
import dev.ferrule.Netlib;
import dev.ludovic.netlib.blas.BLAS;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Runs the steps that its arguments name, for {@link NetlibTest}. */
final class NetlibPrograms {
  private static final double[] A = {1, 2, 3, 4, 5, 6};
  private static final double[] B = {1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1};

  private NetlibPrograms() {}

  public static void main(String[] steps) throws Exception {
    for (String step : steps) {
      switch (step) {
        case "install" -> System.out.println("installed on " + Netlib.install());
        case "choose" -> BLAS.getInstance();
        case "dgemm" -> {
          double[] c = new double[8];
          BLAS.getInstance().dgemm("N", "N", 2, 4, 3, 1, A, 2, B, 3, 0, c, 2);
          System.out.println(Arrays.toString(c));
        }
        case "breeze" -> System.out.println(Arrays.toString(Breeze.product()));
        case "isolated" -> scaleInAnotherClassLoader();
        case "counters" -> System.out.println(BlasCounters.read());
        default -> throw new IllegalArgumentException(step);
      }
    }
  }

  private static void scaleInAnotherClassLoader() throws Exception {
    List<URL> jars = new ArrayList<>();
    for (String jar : System.getProperty("isolated").split(":", -1)) {
      jars.add(Path.of(jar).toUri().toURL());
    }
    Class<?> blas =
        new URLClassLoader(jars.toArray(URL[]::new)).loadClass("dev.ludovic.netlib.blas.BLAS");
    blas.getMethod("dscal", int.class, double.class, double[].class, int.class)
        .invoke(blas.getMethod("getInstance").invoke(null), A.length, 2.0, A, 1);
    System.out.println(Arrays.toString(A));
  }

  /** Apart, so that the other steps load without Breeze. */
  private static final class Breeze {
    static double[] product() {
      DenseMatrix<Object> a = new DenseMatrix<>(2, 3, A, 0, 2, false);
      DenseMatrix<Object> b = new DenseMatrix<>(3, 4, B, 0, 3, false);
      return (double[]) HasOps.impl_OpMulMatrix_DMD_DMD_eq_DMD().apply(a, b).data();
    }
  }
}

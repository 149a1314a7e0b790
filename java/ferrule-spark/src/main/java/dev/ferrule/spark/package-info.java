/** Ferrule as Spark's BLAS. Start at {@link dev.ferrule.spark.FerrulePlugin}. */
@NullMarked
package dev.ferrule.spark;

import org.jspecify.annotations.NullMarked;

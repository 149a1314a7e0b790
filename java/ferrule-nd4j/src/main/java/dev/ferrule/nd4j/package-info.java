/**
 * Runs ND4J's large matrix products on a GPU. It is enough to put this jar beside {@code
 * nd4j-native}. {@link dev.ferrule.nd4j.Nd4jOffload} says what was offloaded, and {@link
 * dev.ferrule.nd4j.Nd4jArrays} copies arrays to and from a device.
 */
@NullMarked
package dev.ferrule.nd4j;

import org.jspecify.annotations.NullMarked;

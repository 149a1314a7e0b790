/**
 * Ferrule against JavaCPP's CUDA preset and OpenBLAS, in one run. In each class the method {@code
 * ferrule} is ours, and each method {@code peer...} is a way that an expert might use the peer.
 */
@NullMarked
package dev.ferrule.benchmarks;

import org.jspecify.annotations.NullMarked;

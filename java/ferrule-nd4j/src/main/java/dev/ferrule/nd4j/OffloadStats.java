package dev.ferrule.nd4j;

/**
 * What Ferrule has done for ND4J since the process began.
 *
 * @param products the matrix products that it finished
 * @param operations their floating-point operations, {@code 2mnk} for each
 * @param failures the products that failed on the device, and that ND4J then did itself
 */
public record OffloadStats(long products, long operations, long failures) {}

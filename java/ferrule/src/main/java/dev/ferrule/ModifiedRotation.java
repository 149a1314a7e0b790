package dev.ferrule;

/**
 * The modified Givens rotation that zeroes the second of {@code (sqrt(d1) x1, sqrt(d2) y1)}.
 *
 * @param d1 the new first weight
 * @param d2 the new second weight
 * @param x1 the new first element
 * @param h11 the matrix's upper left element
 * @param h21 its lower left element
 * @param h12 its upper right element
 * @param h22 its lower right element
 */
public record ModifiedRotation(
    double d1, double d2, double x1, double h11, double h21, double h12, double h22) {}

package dev.ferrule;

/**
 * The plane rotation that turns a pair {@code (a, b)} to {@code (r, 0)}.
 *
 * @param r the length of the pair, with the sign of its larger element
 * @param z the rotation as one number, as BLAS defines it
 * @param c the cosine
 * @param s the sine
 */
public record Rotation(double r, double z, double c, double s) {}

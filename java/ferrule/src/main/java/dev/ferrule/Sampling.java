package dev.ferrule;

import java.util.Objects;

/**
 * How a texture is read.
 *
 * <pre>{@code
 * Sampling tiled = Sampling.LINEAR.withNormalizedCoordinates().withAddressMode(AddressMode.WRAP);
 * }</pre>
 *
 * @param x what a coordinate outside the width reads
 * @param y the same for the height
 * @param z the same for the depth
 * @param interpolated whether the nearest texels are blended, with weights of 8 bits. It needs
 *     floating-point or normalised values.
 * @param normalizedCoordinates whether coordinates run from 0 to 1, and not from 0 to the extent
 * @param normalizedValues whether 8-bit and 16-bit integers are read as floats from 0, or -1, to 1
 */
public record Sampling(
    AddressMode x,
    AddressMode y,
    AddressMode z,
    boolean interpolated,
    boolean normalizedCoordinates,
    boolean normalizedValues) {
  /** The nearest texel, clamped at the edges. */
  public static final Sampling NEAREST = clamped(false);

  /** Linear interpolation, clamped at the edges. */
  public static final Sampling LINEAR = clamped(true);

  /** What a coordinate outside a texture reads. */
  public enum AddressMode {
    /** The nearest edge. */
    CLAMP(0),
    /** Zero. */
    BORDER(1),
    /** The texture, repeated. It needs normalised coordinates. */
    WRAP(2),
    /** The texture, repeated with every other copy reversed. It needs normalised coordinates. */
    MIRROR(3);

    private final int code;

    AddressMode(int code) {
      this.code = code;
    }
  }

  /** Checks that no mode is null. */
  public Sampling {
    Objects.requireNonNull(x, "x");
    Objects.requireNonNull(y, "y");
    Objects.requireNonNull(z, "z");
  }

  private static Sampling clamped(boolean interpolated) {
    return new Sampling(
        AddressMode.CLAMP, AddressMode.CLAMP, AddressMode.CLAMP, interpolated, false, false);
  }

  /** Returns this with one mode for every dimension. */
  public Sampling withAddressMode(AddressMode mode) {
    return new Sampling(mode, mode, mode, interpolated, normalizedCoordinates, normalizedValues);
  }

  /** Returns this with coordinates from 0 to 1. */
  public Sampling withNormalizedCoordinates() {
    return new Sampling(x, y, z, interpolated, true, normalizedValues);
  }

  /** Returns this with small integers read as floats. */
  public Sampling withNormalizedValues() {
    return new Sampling(x, y, z, interpolated, normalizedCoordinates, true);
  }

  /** Two bits for each mode, then one for each flag. */
  int code() {
    int flags =
        (interpolated ? 1 : 0) | (normalizedCoordinates ? 2 : 0) | (normalizedValues ? 4 : 0);
    return x.code | y.code << 2 | z.code << 4 | flags << 6;
  }
}

//! Making plane rotations, which is work on a few numbers and so is always the host's.

use num_traits::Float;

/// The rotation that turns `(a, b)` to `(r, 0)`, as `[r, z, c, s]`, where `z` is BLAS's one-number form of it.
pub fn rotg<T: Float>(a: T, b: T) -> [T; 4] {
    let (zero, one) = (T::zero(), T::one());
    if b == zero {
        return [a, zero, one, zero];
    } else if a == zero {
        return [b, one, zero, one];
    }
    let a_leads = a.abs() > b.abs();
    let r = a.hypot(b).copysign(if a_leads { a } else { b });
    let (c, s) = (a / r, b / r);
    [
        r,
        if a_leads {
            s
        } else if c == zero {
            one
        } else {
            one / c
        },
        c,
        s,
    ]
}

/// The modified rotation that zeroes the second of `(sqrt(d1) x1, sqrt(d2) y1)`. Returns the new `[d1, d2, x1]`,
/// and BLAS's flag with the matrix `[h11, h21, h12, h22]` in full.
pub fn rotmg<T: Float + From<f32>>(mut d1: T, mut d2: T, mut x1: T, y1: T) -> ([T; 3], i32, [T; 4]) {
    let (zero, one) = (T::zero(), T::one());
    let (p1, p2) = (d1 * x1, d2 * y1);
    let none = ([zero; 3], -1, [zero; 4]);
    if d1 < zero {
        return none;
    } else if p2 == zero {
        return ([d1, d2, x1], -2, [one, zero, zero, one]);
    }
    let (mut flag, mut h);
    if (p1 * x1).abs() > (p2 * y1).abs() {
        (flag, h) = (0, [one, -y1 / x1, p2 / p1, one]);
        let u = one - h[2] * h[1];
        if u <= zero {
            return none;
        }
        (d1, d2, x1) = (d1 / u, d2 / u, x1 * u);
    } else if p2 * y1 < zero {
        return none;
    } else {
        (flag, h) = (1, [p1 / p2, -one, one, x1 / y1]);
        let u = one + h[0] * h[3];
        (d1, d2, x1) = (d2 / u, d1 / u, y1 * u);
    }
    // Each weight is kept between 4096^-2 and 4096^2, by scaling its row of the matrix the other way.
    let gamma = <T as From<f32>>::from(4096.0);
    for (row, weight) in [&mut d1, &mut d2].into_iter().enumerate() {
        while weight.is_finite()
            && *weight != zero
            && (weight.abs() * gamma * gamma <= one || weight.abs() >= gamma * gamma)
        {
            let step = if weight.abs() < one { one / gamma } else { gamma };
            (flag, *weight, h[row], h[row + 2]) =
                (-1, *weight / (step * step), h[row] * step, h[row + 2] * step);
            x1 = if row == 0 { x1 * step } else { x1 };
        }
    }
    ([d1, d2, x1], flag, h)
}

//! The activations and their slopes.

use super::Real;
use crate::backend::Activation::{self, *};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// GELU's tanh form is `x sigmoid(SLOPE x (1 + CUBIC x^2))`.
const SLOPE: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
const CUBIC: f64 = 0.044715;

fn sigmoid<T: Real>(x: T) -> T {
    (T::one() + (-x).exp()).recip()
}

/// The share of the normal distribution that is below `x`.
fn share_below<T: Real>(x: T) -> T {
    T::of(0.5 * libm::erfc(-x.into() * FRAC_1_SQRT_2))
}

fn bent<T: Real>(x: T, cubic: f64) -> T {
    T::of(SLOPE) * (T::one() + T::of(cubic) * x * x)
}

#[inline(always)]
pub fn activated<T: Real>(activation: Activation, x: T) -> T {
    match activation {
        Relu if x < T::zero() => T::zero(),
        None | Relu => x,
        Gelu => x * share_below(x),
        GeluTanh => x * sigmoid(x * bent(x, CUBIC)),
        Sigmoid => sigmoid(x),
        Tanh => x.tanh(),
        Silu => x * sigmoid(x),
    }
}

/// The gradient at an activation's input `x`, from that at its output.
#[inline(always)]
pub fn gradient<T: Real>(activation: Activation, x: T, above: T) -> T {
    // The slope of `x sigmoid(inner)`.
    let gated = |inner: T, inner_slope: T| {
        let (gate, bell) = (sigmoid(inner), sigmoid(inner) * sigmoid(-inner));
        if bell.is_zero() { gate } else { gate + bell * x * inner_slope }
    };
    match activation {
        Relu if x <= T::zero() => T::zero(),
        None | Relu => above,
        Gelu => above * (share_below(x) + T::of(SLOPE / 4.0) * x * (T::of(-0.5) * x * x).exp()),
        GeluTanh => above * gated(x * bent(x, CUBIC), bent(x, 3.0 * CUBIC)),
        Sigmoid => above * sigmoid(x) * sigmoid(-x),
        Tanh => above * x.cosh().powi(-2),
        Silu => above * gated(x, T::one()),
    }
}

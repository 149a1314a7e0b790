//! A layer's bias and activation on the CPU.

use super::blas::Real;
use crate::backend::{Activation, Epilogue, Grid};
use crate::crew;
use crate::element::DataType;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

/// # Safety
/// The matrix and the bias must be valid, and must not overlap.
pub unsafe fn run(matrix: Grid, epilogue: Epilogue) {
    // SAFETY: the caller's promise.
    unsafe {
        match matrix.dtype {
            DataType::Float32 => run_as(matrix, epilogue, libm::erfcf),
            _ => run_as(matrix, epilogue, libm::erfc),
        }
    }
}

unsafe fn run_as<T: Real>(matrix: Grid, Epilogue { bias, activation }: Epilogue, erfc: fn(T) -> T) {
    let (zero, one, half) = (T::zero(), T::one(), T::of(0.5));
    let (slope, cubic) = (T::of(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2), T::of(0.044715));
    // SAFETY: the caller's promise.
    unsafe {
        match activation {
            Activation::None => map(matrix, bias, 1 << 17, |x: T| x),
            Activation::Relu => map(matrix, bias, 1 << 17, |x: T| if x < zero { zero } else { x }),
            Activation::Gelu => map(matrix, bias, 1 << 12, |x| half * x * erfc(-x * T::of(FRAC_1_SQRT_2))),
            Activation::GeluTanh => {
                map(matrix, bias, 1 << 12, |x: T| x / (one + (-slope * x * (one + cubic * x * x)).exp()))
            }
        }
    }
}

/// A thread is worth waking for `share` elements.
unsafe fn map<T: Real>(matrix: Grid, bias: Option<Grid>, share: u64, function: impl Fn(T) -> T + Sync) {
    let threads = (matrix.len() / share).clamp(1, crew::size() as u64);
    crew::for_each(threads as usize, threads as usize, |part| {
        for column in matrix.columns * part as u64 / threads..matrix.columns * (part as u64 + 1) / threads {
            let start =
                |grid: Grid| (grid.block(0, column, 1, 1).address as *mut T, grid.row_stride as isize);
            let ((values, stride), bias) = (start(matrix), bias.map(start));
            for row in 0..matrix.rows as isize {
                // SAFETY: the caller's promise, and each part has columns of its own.
                unsafe {
                    let (place, added) = (
                        values.offset(row * stride),
                        bias.map(|(first, stride)| *first.offset(row * stride)),
                    );
                    *place = function(added.map_or(*place, |added| *place + added));
                }
            }
        }
    });
}

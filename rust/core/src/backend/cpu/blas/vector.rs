//! Level 1.

use super::Real;
use super::kernels::{Line, position, reduce, update, update_both};
use crate::backend::Grid;
use crate::backend::cpu::in_parallel;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Elements for one thread at a time.
const GRAIN: u64 = 1 << 15;

/// With a stride of 0 each step depends on the last, so threads cannot share the work.
#[inline(always)]
fn grain_for(output: Grid) -> u64 {
    if output.row_stride == 0 { u64::MAX / 2 } else { GRAIN }
}

#[inline(always)]
unsafe fn combine<T: Real>(x: Grid, y: Grid, combine: impl Fn(T, [T; 1]) -> T + Copy + Sync) {
    let (from, to) = (Line::of(x), Line::of(y));
    in_parallel(y.rows, grain_for(y), move |start, count| {
        // SAFETY: the part is inside both vectors.
        unsafe { update(count as usize, to.from(start as usize), [from.from(start as usize)], combine) }
    });
}

pub unsafe fn copy<T: Real>(x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { combine(x, y, |_, [x]: [T; 1]| x) }
}

#[inline(always)]
pub unsafe fn axpy<T: Real>(alpha: T, x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { combine(x, y, move |y, [x]| alpha.mul_add(x, y)) }
}

#[inline(always)]
pub unsafe fn exchange<T: Real>(x: Grid, y: Grid, change: impl Fn(T, T) -> (T, T) + Copy + Sync) {
    let (one, other) = (Line::of(x), Line::of(y));
    in_parallel(y.rows, grain_for(x).max(grain_for(y)), move |start, count| {
        // SAFETY: the part is inside both vectors.
        unsafe { update_both(count as usize, one.from(start as usize), other.from(start as usize), change) }
    });
}

#[inline(always)]
pub unsafe fn rotate<T: Real>(h: [T; 4], x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { exchange(x, y, move |x: T, y| (h[0].mul_add(x, h[1] * y), h[2].mul_add(x, h[3] * y))) }
}

#[inline(always)]
pub unsafe fn scal<T: Real>(alpha: T, x: Grid) {
    #[inline(always)]
    unsafe fn scale<T: Real>(alpha: T, line: Line<T>, length: u64) {
        // SAFETY: the part is inside the line.
        in_parallel(length, GRAIN, move |start, count| unsafe {
            update(count as usize, line.from(start as usize), [], move |x, []| alpha * x)
        });
    }
    // SAFETY: each line is a column of `x`.
    unsafe {
        if x.columns == 1 {
            return scale(alpha, Line::of(x), x.rows);
        }
        in_parallel(x.columns, GRAIN / x.rows, move |first, columns| {
            (first..first + columns).for_each(|column| scale(alpha, Line::down(x, 0, column), x.rows));
        });
    }
}

/// The sum that `add(sum, x[i], y[i])` builds. Parts are added in FP64 and in a fixed order.
#[inline(always)]
unsafe fn sum<T: Real, S: Real>(x: Grid, y: Grid, add: impl Fn(S, T, T) -> S + Copy + Sync) -> f64 {
    let (length, x, y) = (x.rows, Line::of(x), Line::of(y));
    // SAFETY: the part is inside both vectors.
    let part = move |start, count| unsafe {
        reduce(count as usize, x.from(start as usize), y.from(start as usize), add, |a, b| a + b).into()
    };
    in_parts(length, part, 0.0, |sum, _, part| sum + part)
}

/// Folds, in order, where each part of `0..length` starts and what `part` makes of it.
#[inline(always)]
fn in_parts<R>(
    length: u64,
    part: impl Fn(u64, u64) -> f64 + Sync,
    first: R,
    fold: impl Fn(R, u64, f64) -> R,
) -> R {
    #[inline(never)]
    fn each(length: u64, part: impl Fn(u64, u64) -> f64 + Sync) -> Vec<AtomicU64> {
        let parts: Vec<_> = (0..length.div_ceil(GRAIN)).map(|_| AtomicU64::new(0)).collect();
        in_parallel(length, GRAIN, |start, count| {
            parts[(start / GRAIN) as usize].store(part(start, count).to_bits(), Relaxed)
        });
        parts
    }
    if length < 2 * GRAIN {
        return fold(first, 0, part(0, length));
    }
    (0..)
        .zip(each(length, part))
        .fold(first, |all, (index, part)| fold(all, index * GRAIN, f64::from_bits(part.into_inner())))
}

#[inline(always)]
pub unsafe fn dot<T: Real>(x: Grid, y: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, y, |sum: T, x: T, y| sum + x * y) }
}

/// The inner product of FP32 vectors, with every step in FP64.
#[inline(always)]
pub unsafe fn wide_dot(x: Grid, y: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, y, |sum, x: f32, y| f64::from(x).mul_add(y.into(), sum)) }
}

#[inline(always)]
pub unsafe fn asum<T: Real>(x: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, x, |sum: T, x: T, _| sum + x.abs()) }
}

/// As in the reference, NaN is chosen only if it comes first.
pub unsafe fn iamax<T: Real>(x: Grid) -> u64 {
    let larger = |a: T, b: T| if b > a { b } else { a };
    // SAFETY: every range is inside the vector.
    let largest = |start, count| unsafe {
        let line = Line::down(x, start, 0);
        reduce(count as usize, line, line, |most, x: T, _| larger(most, x.abs()), larger).into()
    };
    // SAFETY: the vector is not empty.
    let first = unsafe { *(x.address as *const T) }.abs().into();
    let better = |best: (u64, f64), start, here| if here > best.1 { (start, here) } else { best };
    let (from, best) = in_parts(x.rows, largest, (0, first), better);
    let (rest, best) = (Line::down(x, from, 0), T::of(best));
    // SAFETY: that is the rest of the vector.
    from + unsafe { position((x.rows - from) as usize, rest, move |x: T| x.abs() == best) }.unwrap_or(0)
        as u64
}

pub unsafe fn nrm2<T: Real>(x: Grid) -> f64 {
    // SAFETY: the caller's promise.
    let squares = unsafe { dot::<T>(x, x) };
    // Squares that underflowed add up to less than one rounding error of a sum above this.
    let floor = (T::min_positive_value() / T::epsilon()).into() * x.rows as f64;
    if squares.is_nan() || (squares >= floor && squares.is_finite()) {
        return squares.sqrt();
    }
    // This power of two brings the elements that matter to the middle of the range.
    let shift = (T::max_value().into().log2() * 0.75).round();
    let scale = T::of(if squares < floor { shift } else { -shift }.exp2());
    // SAFETY: as above.
    unsafe { sum(x, x, move |sum: T, x: T, _| sum + (x * scale) * (x * scale)) }.sqrt() / scale.into()
}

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
fn grain_for(outputs: &[Grid]) -> u64 {
    if outputs.iter().any(|output| output.row_stride == 0) { u64::MAX / 2 } else { GRAIN }
}

unsafe fn combine<T: Real>(x: Grid, y: Grid, combine: impl Fn(T, [T; 1]) -> T + Copy + Sync) {
    in_parallel(y.rows, grain_for(&[y]), |start, count| {
        // SAFETY: the part is inside both vectors.
        unsafe { update(count as usize, Line::down(y, start, 0), [Line::down(x, start, 0)], combine) }
    });
}

pub unsafe fn copy<T: Real>(x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { combine(x, y, |_, [x]: [T; 1]| x) }
}

pub unsafe fn axpy<T: Real>(alpha: T, x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { combine(x, y, move |y, [x]| alpha.mul_add(x, y)) }
}

pub unsafe fn exchange<T: Real>(x: Grid, y: Grid, change: impl Fn(T, T) -> (T, T) + Copy + Sync) {
    in_parallel(y.rows, grain_for(&[x, y]), |start, count| {
        // SAFETY: the part is inside both vectors.
        unsafe { update_both(count as usize, Line::down(x, start, 0), Line::down(y, start, 0), change) }
    });
}

pub unsafe fn rotate<T: Real>(h: [T; 4], x: Grid, y: Grid) {
    // SAFETY: the caller's promise.
    unsafe { exchange(x, y, move |x: T, y| (h[0].mul_add(x, h[1] * y), h[2].mul_add(x, h[3] * y))) }
}

pub unsafe fn scal<T: Real>(alpha: T, x: Grid) {
    in_parallel(x.columns, GRAIN / x.rows, |first, columns| {
        for column in first..first + columns {
            // SAFETY: the part is inside the column.
            let scale = |start, count| unsafe {
                update(count as usize, Line::down(x, start, column), [], move |x, []| alpha * x)
            };
            in_parallel(x.rows, GRAIN, scale);
        }
    });
}

/// The sum of `term(x[i], y[i])`. Parts are added in FP64 and in a fixed order.
unsafe fn sum<T: Real, S: Real>(x: Grid, y: Grid, term: impl Fn(T, T) -> S + Copy + Sync) -> f64 {
    // SAFETY: the part is inside both vectors.
    let part = |start, count| unsafe {
        reduce(count as usize, Line::down(x, start, 0), Line::down(y, start, 0), term, |a, b| a + b).into()
    };
    in_parts(x.rows, part, 0.0, |sum, _, part| sum + part)
}

/// Folds, in order, where each part of `0..length` starts and what `part` makes of it.
fn in_parts<R>(
    length: u64,
    part: impl Fn(u64, u64) -> f64 + Sync,
    first: R,
    fold: impl Fn(R, u64, f64) -> R,
) -> R {
    if length < 2 * GRAIN {
        return fold(first, 0, part(0, length));
    }
    let parts: Vec<_> = (0..length.div_ceil(GRAIN)).map(|_| AtomicU64::new(0)).collect();
    in_parallel(length, GRAIN, |start, count| {
        parts[(start / GRAIN) as usize].store(part(start, count).to_bits(), Relaxed)
    });
    (0..)
        .zip(parts)
        .fold(first, |all, (index, part)| fold(all, index * GRAIN, f64::from_bits(part.into_inner())))
}

pub unsafe fn dot<T: Real>(x: Grid, y: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, y, |x: T, y| x * y) }
}

/// The inner product of FP32 vectors, with every step in FP64.
pub unsafe fn wide_dot(x: Grid, y: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, y, |x: f32, y| f64::from(x) * f64::from(y)) }
}

pub unsafe fn asum<T: Real>(x: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, x, |x: T, _| x.abs()) }
}

/// As in the reference, NaN is chosen only if it comes first.
pub unsafe fn iamax<T: Real>(x: Grid) -> u64 {
    let larger = |a: T, b: T| if b > a { b } else { a };
    // SAFETY: every range is inside the vector.
    let largest = |start, count| unsafe {
        let line = Line::down(x, start, 0);
        reduce(count as usize, line, line, |x: T, _| x.abs(), larger).into()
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
    unsafe { sum(x, x, move |x: T, _| (x * scale) * (x * scale)) }.sqrt() / scale.into()
}

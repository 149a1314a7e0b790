//! Level 1.

use super::Real;
use super::kernels::{Line, largest, sums, update, update_both};
use crate::backend::Grid;
use crate::backend::cpu::elementwise::convert;
use crate::backend::cpu::in_parallel;
use crate::element::DataType;
use smallvec::SmallVec;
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
unsafe fn sum<T: Real>(x: Grid, y: Grid, term: impl Fn(T, T) -> T + Copy + Sync) -> f64 {
    let parts: SmallVec<[AtomicU64; 2]> = (0..x.rows.div_ceil(GRAIN)).map(|_| AtomicU64::new(0)).collect();
    in_parallel(x.rows, GRAIN, |start, count| {
        // SAFETY: the part is inside both vectors.
        let [part] =
            unsafe { sums(count as usize, [Line::down(x, start, 0)], Line::down(y, start, 0), term) };
        parts[(start / GRAIN) as usize].store(part.into().to_bits(), Relaxed);
    });
    parts.iter().map(|part| f64::from_bits(part.load(Relaxed))).sum()
}

pub unsafe fn dot<T: Real>(x: Grid, y: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, y, |x: T, y| x * y) }
}

/// The inner product with every step in FP64.
pub unsafe fn wide_dot(x: Grid, y: Grid) -> f64 {
    const BATCH: usize = 512;
    let mut wide = std::mem::MaybeUninit::<[[f64; BATCH]; 2]>::uninit();
    let copies = [0, 1]
        .map(|which| Grid::packed(wide.as_mut_ptr() as u64 + 8 * BATCH as u64 * which, DataType::Float64, 0));
    let part = |start: u64| {
        let rows = (x.rows - start).min(BATCH as u64);
        let [a, b] = copies.map(|copy| Grid { rows, ..copy });
        // SAFETY: the part is inside both vectors, and the copies are written before they are read.
        unsafe {
            convert(a, x.block(start, 0, rows, 1));
            convert(b, y.block(start, 0, rows, 1));
            dot::<f64>(a, b)
        }
    };
    (0..x.rows).step_by(BATCH).map(part).sum()
}

pub unsafe fn asum<T: Real>(x: Grid) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { sum(x, x, |x: T, _| x.abs()) }
}

/// As in the reference, NaN is chosen only if it comes first.
pub unsafe fn iamax<T: Real>(x: Grid) -> u64 {
    const STRETCH: u64 = 256;
    // SAFETY: every index is inside the vector.
    unsafe {
        let magnitude = |index| (*Line::<T>::down(x, index, 0).at::<true>(0)).abs();
        let (mut best, mut from) = (magnitude(0), 0);
        for start in (0..x.rows).step_by(STRETCH as usize) {
            let here = largest::<T>(STRETCH.min(x.rows - start) as usize, Line::down(x, start, 0));
            if here > best {
                (best, from) = (here, start);
            }
        }
        (from..x.rows.min(from + STRETCH)).find(|&index| magnitude(index) == best).unwrap_or(0)
    }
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

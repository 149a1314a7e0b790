//! Level 1.

use super::Real;
use super::kernels::{Line, sums, update};
use crate::backend::Grid;
use crate::backend::cpu::in_parallel;
use smallvec::SmallVec;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Elements for one thread at a time.
const GRAIN: u64 = 1 << 15;

pub unsafe fn axpy<T: Real>(alpha: T, x: Grid, y: Grid) {
    in_parallel(y.rows, GRAIN, |start, count| {
        // SAFETY: the part is inside both vectors.
        unsafe {
            update(count as usize, Line::down(y, start, 0), [Line::down(x, start, 0)], |y, [x]| y + alpha * x)
        }
    });
}

pub unsafe fn scal<T: Real>(alpha: T, x: Grid) {
    in_parallel(x.columns, GRAIN / x.rows, |first, columns| {
        for column in first..first + columns {
            // SAFETY: the part is inside the column.
            let scale = |start, count| unsafe {
                update(count as usize, Line::down(x, start, column), [], |x, []| alpha * x)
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

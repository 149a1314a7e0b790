//! The product of a matrix and a vector, which reads the matrix once, in the order of memory.

use super::Real;
use super::kernels::{Line, sums, update};
use crate::backend::Grid;
use crate::backend::cpu::in_parallel;
use crate::crew;
use std::array::from_fn;

/// Elements of the matrix for one thread at a time.
const GRAIN: u64 = 1 << 16;
/// Rows or columns taken together, which share their pass over a vector.
const GROUP: usize = 4;
/// The most rows whose sums are kept at once.
const STRIP: u64 = 2048;

pub unsafe fn gemv<T: Real>(alpha: T, a: Grid, x: Grid, beta: T, y: Grid) {
    let finish = |sum: T, old: T| if beta.is_zero() { alpha * sum } else { alpha * sum + beta * old };
    let least = if a.runs_down() { a.rows.div_ceil(crew::size() as u64).clamp(64, STRIP) } else { 1 };
    in_parallel(a.rows, (GRAIN / a.columns).max(least).next_multiple_of(GROUP as u64), |start, rows| {
        let (a, y) = (a.block(start, 0, rows, a.columns), y.block(start, 0, rows, 1));
        // SAFETY: the rows are inside the operands.
        unsafe { if a.runs_down() { by_columns(a, x, y, finish) } else { by_rows(a, x, y, finish) } }
    });
}

unsafe fn by_rows<T: Real>(a: Grid, x: Grid, y: Grid, finish: impl Fn(T, T) -> T) {
    /// Rounding errors grow with the length of a run of additions, so long rows are summed in stretches.
    const STRETCH: u64 = 1 << 15;
    unsafe fn rows<T: Real, const N: usize>(a: Grid, x: Grid, y: Grid, row: u64, finish: impl Fn(T, T) -> T) {
        let mut totals = [T::zero(); N];
        // SAFETY: the `N` rows are inside the operands.
        unsafe {
            for start in (0..a.columns).step_by(STRETCH as usize) {
                let lines = from_fn(|n| Line::down(a.transposed(), start, row + n as u64));
                let count = STRETCH.min(a.columns - start) as usize;
                let parts: [T; N] = sums(count, lines, Line::down(x, start, 0), |a, x| a * x);
                totals = from_fn(|n| totals[n] + parts[n]);
            }
            for (n, total) in totals.into_iter().enumerate() {
                let y = Line::<T>::down(y, row, 0).at::<false>(n);
                *y = finish(total, *y);
            }
        }
    }
    let grouped = a.rows - a.rows % GROUP as u64;
    // SAFETY: the caller's promise.
    unsafe {
        (0..grouped).step_by(GROUP).for_each(|row| rows::<T, GROUP>(a, x, y, row, &finish));
        (grouped..a.rows).for_each(|row| rows::<T, 1>(a, x, y, row, &finish));
    }
}

unsafe fn by_columns<T: Real>(a: Grid, x: Grid, y: Grid, finish: impl Fn(T, T) -> T) {
    /// As in `by_rows`.
    const STRETCH: u64 = 1024;
    unsafe fn add<T: Real, const N: usize>(a: Grid, x: Grid, column: u64, sums: Line<T>) {
        // SAFETY: the `N` columns are inside the operands.
        unsafe {
            let factors: [T; N] = from_fn(|n| *Line::down(x, column, 0).at::<false>(n));
            let lines = from_fn(|n| Line::down(a, 0, column + n as u64));
            let combine =
                |sum, a: [T; N]| sum + (1..N).fold(a[0] * factors[0], |sum, n| sum + a[n] * factors[n]);
            update(a.rows as usize, sums, lines, combine);
        }
    }
    let mut scratch = smallvec::SmallVec::<[T; 512]>::from_elem(T::zero(), 2 * STRIP.min(a.rows) as usize);
    for row in (0..a.rows).step_by(STRIP as usize) {
        let a = a.block(row, 0, STRIP.min(a.rows - row), a.columns);
        let rows = a.rows as usize;
        let (totals, parts) =
            (Line::packed(scratch.as_mut_ptr()), Line::packed(scratch.as_mut_ptr().wrapping_add(rows)));
        // SAFETY: the strip is inside the operands, and the scratch has two lines of its height.
        unsafe {
            update(2 * rows, totals, [], |_, []| T::zero());
            for start in (0..a.columns).step_by(STRETCH as usize) {
                let end = a.columns.min(start + STRETCH);
                let grouped = end - end % GROUP as u64;
                (start..grouped).step_by(GROUP).for_each(|column| add::<T, GROUP>(a, x, column, parts));
                (grouped..end).for_each(|column| add::<T, 1>(a, x, column, parts));
                update(rows, totals, [parts], |total, [part]| total + part);
                update(rows, parts, [], |_, []| T::zero());
            }
            update(rows, Line::down(y, row, 0), [totals], |old, [total]| finish(total, old));
        }
    }
}

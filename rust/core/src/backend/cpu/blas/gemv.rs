//! The product of a matrix and a vector, which reads the matrix once, in the order of memory.

use super::Real;
use super::kernels::{Line, update};
use super::pass::{GROUP, Vector, packed, pass};
use super::simd::{Register, widest};
use crate::backend::Grid;
use crate::backend::cpu::in_parallel;
use crate::crew;
use std::array::from_fn;
use std::mem::MaybeUninit;

/// Elements of the matrix for one thread at a time.
const GRAIN: u64 = 1 << 15;
/// The most rows whose sums are kept at once.
const STRIP: u64 = 2048;

pub unsafe fn gemv<T: Real>(alpha: T, a: Grid, x: Grid, beta: T, y: Grid) {
    let finish = move |sum: T, old: T| if beta.is_zero() { alpha * sum } else { alpha * sum + beta * old };
    let down = if a.rows == 1 { a.column_stride != 1 } else { a.row_stride == 1 };
    let least =
        if down { a.rows.div_ceil(crew::size() as u64).next_multiple_of(16).clamp(64, STRIP) } else { 1 };
    let mut scratch = Vector::new();
    // SAFETY: the caller's promise.
    let x = unsafe { packed::<T>(x, &mut scratch) } as usize;
    in_parallel(a.rows, (GRAIN / a.columns).max(least).next_multiple_of(GROUP as u64), |start, rows| {
        let (a, x, y) = (a.block(start, 0, rows, a.columns), x as *const T, Line::down(y, start, 0));
        // SAFETY: the rows are inside the operands.
        unsafe {
            if down {
                widest!(by_columns::<T>(a, x, y, finish))
            } else {
                widest!(by_rows::<T>(a, x, y, finish))
            }
        }
    });
}

#[inline(always)]
unsafe fn by_rows<T: Real, R: Register<T>>(
    a: Grid,
    x: *const T,
    y: Line<T>,
    finish: impl Fn(T, T) -> T + Copy,
) {
    /// Rounding errors grow with the length of a run of additions, so long rows are summed in stretches.
    const STRETCH: usize = 1 << 13;
    #[inline(always)]
    unsafe fn rows<T: Real, R: Register<T>, const N: usize>(
        a: Grid,
        x: *const T,
        y: Line<T>,
        row: usize,
        finish: impl Fn(T, T) -> T,
    ) {
        let (mut totals, starts) = ([T::zero(); N], Line::<T>::down(a, 0, 0));
        // SAFETY: the `N` rows are inside the operands.
        unsafe {
            for start in (0..a.columns as usize).step_by(STRETCH) {
                let lines = from_fn(|n| {
                    (start..(a.columns as usize).min(start + STRETCH), starts.at::<false>(row + n))
                });
                let parts = pass::<T, R, N, false, true>(lines, totals, x, std::ptr::null_mut());
                totals = from_fn(|n| totals[n] + parts[n]);
            }
            for (n, total) in totals.into_iter().enumerate() {
                *y.at::<false>(row + n) = finish(total, *y.at::<false>(row + n));
            }
        }
    }
    let grouped = a.rows as usize / GROUP * GROUP;
    // SAFETY: the caller's promise.
    unsafe {
        for row in (0..grouped).step_by(GROUP) {
            rows::<T, R, GROUP>(a, x, y, row, finish);
        }
        for row in grouped..a.rows as usize {
            rows::<T, R, 1>(a, x, y, row, finish);
        }
    }
}

#[inline(always)]
unsafe fn by_columns<T: Real, R: Register<T>>(
    a: Grid,
    x: *const T,
    y: Line<T>,
    finish: impl Fn(T, T) -> T + Copy,
) {
    /// As in `by_rows`.
    const STRETCH: usize = 1024;
    #[inline(always)]
    unsafe fn add<T: Real, R: Register<T>, const N: usize>(
        a: Grid,
        x: *const T,
        column: usize,
        sums: *mut T,
    ) {
        let starts = Line::<T>::down(a.transposed(), 0, 0);
        let lines = from_fn(|n| (0..a.rows as usize, starts.at::<false>(column + n)));
        // SAFETY: the `N` columns are inside the operands.
        unsafe { pass::<T, R, N, true, false>(lines, *x.add(column).cast(), x, sums) };
    }
    #[repr(align(64))]
    struct Sums<T>(MaybeUninit<[T; STRIP as usize]>);
    let (mut totals, mut parts) = (Sums::<T>(MaybeUninit::uninit()), Sums::<T>(MaybeUninit::uninit()));
    let (totals, parts) = (totals.0.as_mut_ptr().cast::<T>(), parts.0.as_mut_ptr().cast::<T>());
    for row in (0..a.rows).step_by(STRIP as usize) {
        let a = a.block(row, 0, STRIP.min(a.rows - row), a.columns);
        let (rows, columns) = (a.rows as usize, a.columns as usize);
        // SAFETY: the strip is inside the operands, and its sums are zeroed before they are read.
        unsafe {
            for start in (0..columns).step_by(STRETCH) {
                let (sums, end) = (if start == 0 { totals } else { parts }, columns.min(start + STRETCH));
                let grouped = end / GROUP * GROUP;
                sums.write_bytes(0, rows);
                for column in (start..grouped).step_by(GROUP) {
                    add::<T, R, GROUP>(a, x, column, sums);
                }
                for column in grouped..end {
                    add::<T, R, 1>(a, x, column, sums);
                }
                if start > 0 {
                    update(rows, Line::packed(totals), [Line::packed(parts)], |total, [part]| total + part);
                }
            }
            update(rows, y.from(row as usize), [Line::packed(totals)], move |old, [total]| {
                finish(total, old)
            });
        }
    }
}

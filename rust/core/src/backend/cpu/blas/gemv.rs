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

/// Rounding errors grow with the length of a run of additions, so many columns are summed in stretches.
const COLUMNS_AT_ONCE: usize = 1024;
/// The same for a row, whose sum a register's lanes share.
const STRETCH: usize = 1 << 13;
/// The most elements of a matrix that is read across its columns, which is quick only from a near cache.
const SMALL: u64 = 1 << 13;

#[inline(always)]
pub unsafe fn gemv<T: Real>(alpha: T, a: Grid, x: Grid, beta: T, y: Grid) {
    let down = if a.rows == 1 { a.column_stride != 1 } else { a.row_stride == 1 };
    // SAFETY: the caller's promise.
    unsafe {
        if down && y.row_stride == 1 && a.len() <= SMALL && a.columns <= COLUMNS_AT_ONCE as u64 {
            let (x, y) = (Line::of(x), y.address as *mut T);
            widest!(by_panels::<T>(alpha, a, x, beta, y))
        } else {
            in_strips(alpha, a, down, x, beta, y)
        }
    }
}

/// Keeps the sums of a panel of rows in registers while it crosses all the columns.
#[inline(always)]
unsafe fn by_panels<T: Real, R: Register<T>>(alpha: T, a: Grid, x: Line<T>, beta: T, y: *mut T) {
    let (rows, columns, starts) = (a.rows as usize, a.columns as usize, Line::<T>::of(a.transposed()));
    let mut row = 0;
    // SAFETY: the caller's promise; the mask keeps the last panel to the rows that are left.
    unsafe {
        let zero = R::splat(T::zero());
        // A closure would not be compiled for the register's instructions.
        macro_rules! panel {
            ($registers:literal, $mask:expr) => {{
                let (mut sums, mask) = ([zero; $registers], $mask);
                for column in 0..columns {
                    let (from, factor) =
                        (starts.at::<false>(column).add(row), R::splat(*x.at::<false>(column)));
                    for (n, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.add_product(R::load(from.add(n * R::LANES), mask), factor, None);
                    }
                }
                for (n, sum) in sums.into_iter().enumerate() {
                    let to = y.add(row + n * R::LANES);
                    let old = if beta.is_zero() { zero } else { R::load(to, mask) };
                    let kept = zero.add_product(old, R::splat(beta), None);
                    kept.add_product(sum, R::splat(alpha), None).store(to, mask);
                }
                row += $registers * R::LANES;
            }};
        }
        while row + 8 * R::LANES <= rows {
            panel!(8, None);
        }
        if row + 4 * R::LANES <= rows {
            panel!(4, None);
        }
        if row + 2 * R::LANES <= rows {
            panel!(2, None);
        }
        while row < rows {
            panel!(1, R::among(&(0..rows), row));
        }
    }
}

/// `down` is whether the matrix's columns, and not its rows, lie along memory.
unsafe fn in_strips<T: Real>(alpha: T, a: Grid, down: bool, x: Grid, beta: T, y: Grid) {
    let finish = move |sum: T, old: T| if beta.is_zero() { alpha * sum } else { alpha * sum + beta * old };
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
            } else if a.columns as usize > STRETCH {
                widest!(by_rows::<T, true>(a, x, y, finish))
            } else {
                widest!(by_rows::<T, false>(a, x, y, finish))
            }
        }
    });
}

/// Rows that are not `LONG` are one stretch.
#[inline(always)]
unsafe fn by_rows<T: Real, R: Register<T>, const LONG: bool>(
    a: Grid,
    x: *const T,
    y: Line<T>,
    finish: impl Fn(T, T) -> T + Copy,
) {
    #[inline(always)]
    unsafe fn rows<T: Real, R: Register<T>, const N: usize, const LONG: bool>(
        a: Grid,
        x: *const T,
        y: Line<T>,
        row: usize,
        finish: impl Fn(T, T) -> T,
    ) {
        let (mut totals, starts) = ([T::zero(); N], Line::<T>::down(a, 0, 0));
        // SAFETY: the `N` rows are inside the operands.
        unsafe {
            let length = a.columns as usize;
            for stretch in 0..if LONG { length.div_ceil(STRETCH) } else { 1 } {
                let (start, end) =
                    if LONG { (stretch * STRETCH, length.min((stretch + 1) * STRETCH)) } else { (0, length) };
                let lines = from_fn(|n| (start..end, starts.at::<false>(row + n)));
                let parts = pass::<T, R, N, false, true>(lines, totals, x, std::ptr::null_mut());
                totals = if LONG { from_fn(|n| totals[n] + parts[n]) } else { parts };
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
            rows::<T, R, GROUP, LONG>(a, x, y, row, finish);
        }
        for row in grouped..a.rows as usize {
            rows::<T, R, 1, LONG>(a, x, y, row, finish);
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
            for start in (0..columns).step_by(COLUMNS_AT_ONCE) {
                let (sums, end) =
                    (if start == 0 { totals } else { parts }, columns.min(start + COLUMNS_AT_ONCE));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::element::DataType;

    /// The gaps between columns are NaN, and so is the output where `beta` is 0.
    fn check<T: Real + std::fmt::Debug, R: Register<T>>() {
        let dtype = if size_of::<T>() == 4 { DataType::Float32 } else { DataType::Float64 };
        for (rows, beta) in (1..260).flat_map(|rows| [(rows, 0.0), (rows, 3.0)]) {
            let element = |i: usize| if i % (rows + 1) < rows { T::of(i as f64) } else { T::nan() };
            let a: Vec<_> = (0..2 * (rows + 1)).map(element).collect();
            let (mut x, old) = ([5.0, f64::NAN, 7.0].map(T::of), if beta == 0.0 { f64::NAN } else { 1.0 });
            let mut y: Vec<_> = (0..rows + 16).map(|i| T::of(if i < rows { old } else { -1.0 })).collect();
            let first = Grid::packed(a.as_ptr() as u64, dtype, rows as u64);
            let matrix = Grid { columns: 2, column_stride: rows as i64 + 1, ..first };
            let x = Line::of(Grid { row_stride: 2, ..Grid::packed(x.as_mut_ptr() as u64, dtype, 2) });
            // SAFETY: the operands are inside the vectors, and the CPU has the register.
            unsafe { by_panels::<T, R>(T::of(2.0), matrix, x, T::of(beta), y.as_mut_ptr()) };
            let expected = |i| if i < rows { (2 * (5 * i + 7 * (i + rows + 1))) as f64 + beta } else { -1.0 };
            assert_eq!(y, (0..rows + 16).map(expected).map(T::of).collect::<Vec<_>>());
        }
    }

    #[test]
    fn panels_of_every_register_keep_to_their_rows() {
        super::super::simd::with_each_register!(check);
    }
}

//! The inner loop of level 2: one pass down a few columns, which share their reads and writes of the vectors.

use super::Real;
use super::kernels::{Line, update};
use super::simd::Register;
use crate::backend::Grid;
use smallvec::SmallVec;
use std::ops::Range;

/// The columns that are taken together.
pub const GROUP: usize = 4;

pub type Vector<T> = SmallVec<[T; 256]>;

/// The rows that a column has, and a pointer to where its row 0 would be.
pub type Column<T> = (Range<usize>, *mut T);

/// A vector with no gaps: the operand itself if it has none, or else a copy in `scratch`.
#[inline]
pub unsafe fn packed<T: Real>(vector: Grid, scratch: &mut Vector<T>) -> *mut T {
    if vector.row_stride == 1 {
        return vector.address as *mut T;
    }
    scratch.resize(vector.rows as usize, T::zero());
    // SAFETY: both have so many elements.
    unsafe {
        update(scratch.len(), Line::packed(scratch.as_mut_ptr()), [Line::down(vector, 0, 0)], |_, [x]| x)
    };
    scratch.as_mut_ptr()
}

/// Adds each column times its factor to `y` if `SPREAD`, and returns its product with `x` if `GATHER`. No column's
/// rows may start or end before those of the one before it.
#[inline(always)]
pub unsafe fn pass<T: Real, R: Register<T>, const N: usize, const SPREAD: bool, const GATHER: bool>(
    columns: [Column<T>; N],
    factors: [T; N],
    x: *const T,
    y: *mut T,
) -> [T; N] {
    let (first, last) = (&columns[0].0, &columns[N - 1].0);
    let (any, all) = (first.start..last.end, last.start..first.end);
    // SAFETY: the caller's promise; masks keep each access to the rows of its column.
    unsafe {
        let mut sums = [R::splat(T::zero()); N];
        // A closure would not be compiled for the register's instructions.
        macro_rules! step {
            ($row:ident, |$rows:pat_param| $mask:expr) => {{
                let $rows = &any;
                let outer = $mask;
                let zero = R::splat(T::zero());
                let x = if GATHER { R::load(x.wrapping_add($row), outer) } else { zero };
                let mut sum = if SPREAD { R::load(y.wrapping_add($row), outer) } else { zero };
                for n in 0..N {
                    let $rows = &columns[n].0;
                    let mask = $mask;
                    let values = R::load(columns[n].1.wrapping_add($row), mask);
                    sums[n] = sums[n].add_product(values, x, mask);
                    sum = sum.add_product(values, R::splat(factors[n]), mask);
                }
                if SPREAD {
                    sum.store(y.wrapping_add($row), outer);
                }
                $row += R::LANES;
            }};
        }
        // Every pass cuts `y` at the same rows, so that a load is served by one earlier store.
        let mut row = any.start / R::LANES * R::LANES;
        while row < all.start {
            step!(row, |rows| R::among(rows, row));
        }
        while row + R::LANES <= all.end {
            step!(row, |_| None);
        }
        while row < any.end {
            step!(row, |rows| R::among(rows, row));
        }
        let mut totals = [T::zero(); N];
        for n in 0..if GATHER { N } else { 0 } {
            totals[n] = sums[n].sum();
        }
        totals
    }
}

/// Adds each of `xs` times its factor to a column. A mask would make a read of the next column wait for this one's
/// last write, so the ends are whole registers, which overlap the aligned ones between them.
#[inline(always)]
pub unsafe fn add_to<T: Real, R: Register<T>, const N: usize>(
    (rows, column): Column<T>,
    xs: [*mut T; N],
    factors: [T; N],
) {
    // SAFETY: the caller's promise; every register is inside `rows`, and is read before any part of it is written.
    unsafe {
        if rows.len() < R::LANES {
            pass::<T, R, N, true, false>(
                std::array::from_fn(|n| (rows.clone(), xs[n])),
                factors,
                column,
                column,
            );
            return;
        }
        macro_rules! sum {
            ($row:expr) => {{
                let mut sum = R::load(column.wrapping_add($row), None);
                for n in 0..N {
                    sum =
                        sum.add_product(R::load(xs[n].wrapping_add($row), None), R::splat(factors[n]), None);
                }
                sum
            }};
        }
        let (first, last) = (rows.start, rows.end - R::LANES);
        let (head, tail) = (sum!(first), sum!(last));
        let mut row = first + R::LANES - column.wrapping_add(first) as usize / size_of::<T>() % R::LANES;
        while row < last {
            sum!(row).store(column.wrapping_add(row), None);
            row += R::LANES;
        }
        head.store(column.wrapping_add(first), None);
        tail.store(column.wrapping_add(last), None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::array::from_fn;

    /// Whatever is outside a column's rows is NaN, and so is `x` above them all.
    fn check<T: Real + std::fmt::Debug, R: Register<T>>() {
        for (start, length) in (0..19).flat_map(|start| (0..40).map(move |length| (start, length))) {
            let rows = |n: usize| start + n..start + 2 * n + length;
            let fill = |rows: Range<usize>, scale: usize| -> [T; 64] {
                from_fn(|i| if rows.contains(&i) { T::of((scale * i) as f64) } else { T::nan() })
            };
            let (mut a, x): ([_; GROUP], _) = (from_fn(|n| fill(rows(n), n + 1)), fill(start..64, 1));
            let columns: [_; GROUP] = from_fn(|n| (rows(n), a[n].as_mut_ptr()));
            let (mut y, mut z, two) = ([T::one(); 64], [T::one(); 64], T::of(2.0));
            // SAFETY: the rows are inside the arrays, and the CPU has the register.
            let sums = unsafe {
                add_to::<T, R, 1>((rows(0), z.as_mut_ptr()), [columns[0].1], [two]);
                pass::<T, R, GROUP, true, true>(columns, [two; GROUP], x.as_ptr(), y.as_mut_ptr())
            };
            let spread = |count: usize| {
                from_fn(|i| {
                    (0..count).filter(|&n| rows(n).contains(&i)).fold(T::one(), |sum, n| sum + two * a[n][i])
                })
            };
            assert_eq!(sums, from_fn(|n| rows(n).fold(T::zero(), |sum, i| sum + a[n][i] * x[i])));
            assert_eq!((y, z), (spread(GROUP), spread(1)));
        }
    }

    #[test]
    fn every_register_keeps_to_the_rows_of_each_column() {
        super::super::simd::with_each_register!(check);
    }
}

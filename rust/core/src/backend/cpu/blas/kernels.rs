//! The inner loops, on one thread, compiled for each width of vector unit.

use super::Real;
use crate::backend::Grid;
use multiversion::multiversion;

/// Evenly spaced elements.
#[derive(Clone, Copy)]
pub struct Line<T> {
    first: *mut T,
    stride: isize,
}

impl<T: Copy> Line<T> {
    /// A column of `grid`, from `row` down.
    pub fn down(grid: Grid, row: u64, column: u64) -> Self {
        Self { first: grid.block(row, column, 1, 1).address as *mut T, stride: grid.row_stride as isize }
    }

    pub fn packed(first: *mut T) -> Self {
        Self { first, stride: 1 }
    }

    /// `PACKED` promises a stride of 1, which lets a loop be vectorised.
    #[inline(always)]
    pub fn at<const PACKED: bool>(self, index: usize) -> *mut T {
        self.first.wrapping_offset(index as isize * if PACKED { 1 } else { self.stride })
    }
}

/// Separate sums, enough to keep the widest unit's adders busy.
const LANES: usize = 32;

/// `y[i] = combine(y[i], [x[i] for x in xs])`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub unsafe fn update<T: Real, const N: usize>(
    count: usize,
    y: Line<T>,
    xs: [Line<T>; N],
    combine: impl Fn(T, [T; N]) -> T,
) {
    #[inline(always)]
    unsafe fn pass<T: Real, const N: usize, const PACKED: bool>(
        count: usize,
        y: Line<T>,
        xs: [Line<T>; N],
        combine: impl Fn(T, [T; N]) -> T,
    ) {
        for i in 0..count {
            // SAFETY: every line has `count` elements.
            unsafe {
                *y.at::<PACKED>(i) =
                    combine(*y.at::<PACKED>(i), std::array::from_fn(|n| *xs[n].at::<PACKED>(i)))
            };
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        if y.stride == 1 && xs.iter().all(|x| x.stride == 1) {
            pass::<T, N, true>(count, y, xs, combine);
        } else {
            pass::<T, N, false>(count, y, xs, combine);
        }
    }
}

/// For each of `xs`, the sum of `term(x[i], y[i])`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub unsafe fn sums<T: Real, const N: usize>(
    count: usize,
    xs: [Line<T>; N],
    y: Line<T>,
    term: impl Fn(T, T) -> T,
) -> [T; N] {
    #[inline(always)]
    unsafe fn pass<T: Real, const N: usize, const PACKED: bool>(
        count: usize,
        xs: [Line<T>; N],
        y: Line<T>,
        term: impl Fn(T, T) -> T,
    ) -> [T; N] {
        let mut lanes = [[T::zero(); LANES]; N];
        let mut totals = [T::zero(); N];
        let whole = count / LANES * LANES;
        for start in (0..whole).step_by(LANES) {
            for (lanes, x) in lanes.iter_mut().zip(xs) {
                for (i, lane) in lanes.iter_mut().enumerate() {
                    // SAFETY: every line has `count` elements.
                    *lane = *lane + unsafe { term(*x.at::<PACKED>(start + i), *y.at::<PACKED>(start + i)) };
                }
            }
        }
        for ((total, mut lanes), x) in totals.iter_mut().zip(lanes).zip(xs) {
            for width in [16, 8, 4, 2, 1] {
                (0..width).for_each(|i| lanes[i] = lanes[i] + lanes[i + width]);
            }
            // SAFETY: as above.
            *total = (whole..count)
                .fold(lanes[0], |sum, i| sum + unsafe { term(*x.at::<PACKED>(i), *y.at::<PACKED>(i)) });
        }
        totals
    }
    // SAFETY: the caller's promise.
    unsafe {
        if y.stride == 1 && xs.iter().all(|x| x.stride == 1) {
            pass::<T, N, true>(count, xs, y, term)
        } else {
            pass::<T, N, false>(count, xs, y, term)
        }
    }
}

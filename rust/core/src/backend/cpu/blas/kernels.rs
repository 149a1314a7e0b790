//! The inner loops, on one thread, compiled for each width of vector unit.

use super::Real;
use crate::backend::Grid;
use multiversion::multiversion;
use std::array::from_fn;

/// Evenly spaced elements.
#[derive(Clone, Copy)]
pub struct Line<T> {
    first: *mut T,
    stride: isize,
}

// SAFETY: a line is only an address, and whoever reads or writes through it vouches for that.
unsafe impl<T> Sync for Line<T> {}

impl<T: Copy> Line<T> {
    /// The elements of a vector.
    #[inline(always)]
    pub fn of(vector: Grid) -> Self {
        Self { first: vector.address as *mut T, stride: vector.row_stride as isize }
    }

    /// A column of `grid`, from `row` down.
    pub fn down(grid: Grid, row: u64, column: u64) -> Self {
        Self { first: grid.block(row, column, 1, 1).address as *mut T, stride: grid.row_stride as isize }
    }

    pub fn packed(first: *mut T) -> Self {
        Self { first, stride: 1 }
    }

    /// The elements from `index` on.
    pub fn from(self, index: usize) -> Self {
        Self { first: self.at::<false>(index), ..self }
    }

    /// # Safety
    /// The line must have `count` elements, which is at most `N`.
    #[inline(always)]
    pub unsafe fn read_into<const N: usize>(self, values: &mut [T; N], count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.stride == 1 && count == N {
                *values = self.first.cast::<[T; N]>().read_unaligned();
            } else {
                values
                    .iter_mut()
                    .take(count)
                    .enumerate()
                    .for_each(|(index, value)| *value = *self.at::<false>(index));
            }
        }
    }

    /// # Safety
    /// As for `read_into`.
    #[inline(always)]
    pub unsafe fn write_from<const N: usize>(self, values: &[T; N], count: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.stride == 1 && count == N {
                self.first.cast::<[T; N]>().write_unaligned(*values);
            } else {
                values
                    .iter()
                    .take(count)
                    .enumerate()
                    .for_each(|(index, value)| *self.at::<false>(index) = *value);
            }
        }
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
            unsafe { *y.at::<PACKED>(i) = combine(*y.at::<PACKED>(i), from_fn(|n| *xs[n].at::<PACKED>(i))) };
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

/// Folds each `x[i]` and `y[i]` into one of several totals by `add`, from 0, and joins those by `join`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub unsafe fn reduce<T: Real, S: Real>(
    count: usize,
    x: Line<T>,
    y: Line<T>,
    add: impl Fn(S, T, T) -> S,
    join: impl Fn(S, S) -> S,
) -> S {
    #[inline(always)]
    unsafe fn pass<T: Real, S: Real, const PACKED: bool>(
        count: usize,
        x: Line<T>,
        y: Line<T>,
        add: impl Fn(S, T, T) -> S,
        join: impl Fn(S, S) -> S,
    ) -> S {
        // SAFETY: both lines have `count` elements.
        let add = |total, i| unsafe { add(total, *x.at::<PACKED>(i), *y.at::<PACKED>(i)) };
        let (mut lanes, whole) = ([S::zero(); LANES], count / LANES * LANES);
        for start in (0..whole).step_by(LANES) {
            for (i, lane) in lanes.iter_mut().enumerate() {
                *lane = add(*lane, start + i);
            }
        }
        // Seen through, the narrow steps below would make the loop above as narrow.
        let lanes = std::hint::black_box(&lanes);
        let lanes: [S; 8] =
            from_fn(|i| join(join(lanes[i], lanes[i + 16]), join(lanes[i + 8], lanes[i + 24])));
        let lanes: [S; 2] = from_fn(|i| join(join(lanes[i], lanes[i + 4]), join(lanes[i + 2], lanes[i + 6])));
        (whole..count).fold(join(lanes[0], lanes[1]), add)
    }
    // SAFETY: the caller's promise.
    unsafe {
        if x.stride == 1 && y.stride == 1 {
            pass::<T, S, true>(count, x, y, add, join)
        } else {
            pass::<T, S, false>(count, x, y, add, join)
        }
    }
}

/// `(x[i], y[i]) = change(x[i], y[i])`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub unsafe fn update_both<T: Real>(count: usize, x: Line<T>, y: Line<T>, change: impl Fn(T, T) -> (T, T)) {
    // SAFETY: both lines have `count` elements.
    let step = |x: *mut T, y: *mut T| unsafe { (*x, *y) = change(*x, *y) };
    if x.stride == 1 && y.stride == 1 {
        (0..count).for_each(|i| step(x.at::<true>(i), y.at::<true>(i)));
    } else {
        (0..count).for_each(|i| step(x.at::<false>(i), y.at::<false>(i)));
    }
}

/// The index of the first element that is `wanted`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
pub unsafe fn position<T: Real>(count: usize, x: Line<T>, wanted: impl Fn(T) -> bool) -> Option<usize> {
    let mut start = 0;
    // SAFETY: the line has `count` elements.
    unsafe {
        while x.stride == 1
            && start + LANES <= count
            && !(0..LANES).fold(false, |any, i| any | wanted(*x.at::<true>(start + i)))
        {
            start += LANES;
        }
        (start..count).find(|&i| wanted(*x.at::<false>(i)))
    }
}

//! Level 2 on triangles and bands. Full, banded and packed storage differ only in where each column starts, so
//! each routine is one pass over the columns.

use super::Real;
use super::kernels::{Line, update as combine};
use super::pass::{Column, GROUP, Vector, add_to, packed, pass};
use super::simd::{Register, widest};
use crate::backend::{Grid, Shape, Storage};
use crate::crew;
use smallvec::SmallVec;
use std::array::from_fn;
use std::ops::Range;

/// Elements of the matrix that are worth a thread.
const GRAIN: u64 = 1 << 15;

/// A stored matrix.
#[derive(Clone, Copy)]
struct Columns {
    shape: Shape,
    address: u64,
    stride: usize,
}

impl Columns {
    fn new(shape: Shape, grid: Grid) -> Self {
        Self { shape, address: grid.address, stride: shape.stored(grid).column_stride as usize }
    }

    #[inline(always)]
    fn get<T>(&self, column: usize) -> Column<T> {
        let (first, end, offset) = self.shape.column(column, self.stride);
        (first..end, (self.address as *mut T).wrapping_add(offset).wrapping_sub(first))
    }

    /// The rows of a triangle's column but for the diagonal.
    #[inline(always)]
    fn off_diagonal(&self, rows: Range<usize>) -> Range<usize> {
        if self.shape.is_lower() { rows.start + 1..rows.end } else { rows.start..rows.end - 1 }
    }

    /// Ranges of columns with about as many elements each, one for each thread that the work is worth.
    fn parts(&self) -> SmallVec<[Range<usize>; 16]> {
        let Shape { rows, columns, below, above, storage, .. } = self.shape;
        let triangle = storage != Storage::Band && below.min(above) == 0;
        let count = ((rows.min(below + above + 1) * columns) >> u32::from(triangle)) / GRAIN;
        let count = count.clamp(1, crew::size() as u64);
        if count == 1 {
            return std::iter::once(0..columns as usize).collect();
        }
        let edge = |part: u64| {
            let share = part as f64 / count as f64;
            let place = match (triangle, below > 0) {
                (false, _) => share,
                (true, false) => share.sqrt(),
                (true, true) => 1.0 - (1.0 - share).sqrt(),
            };
            (place * columns as f64) as usize
        };
        (0..count).map(|part| edge(part)..edge(part + 1)).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Structure {
    Plain,
    UnitDiagonal,
    Symmetric,
}

/// Adds to `y` what these stored columns give to the product with `x`.
#[inline(always)]
unsafe fn accumulate<T: Real, R: Register<T>>(
    a: Columns,
    structure: Structure,
    columns: Range<usize>,
    x: *const T,
    y: *mut T,
) {
    #[inline(always)]
    unsafe fn group<T: Real, R: Register<T>, const N: usize>(
        a: Columns,
        structure: Structure,
        first: usize,
        x: *const T,
        y: *mut T,
    ) {
        let mut columns = [const { (0..0, std::ptr::null_mut()) }; N];
        for (n, column) in columns.iter_mut().enumerate() {
            let (rows, start) = a.get::<T>(first + n);
            *column = (if structure == Structure::Plain { rows } else { a.off_diagonal(rows) }, start);
        }
        let (own_x, own_y) = (x.wrapping_add(first).cast::<[T; N]>(), y.wrapping_add(first).cast::<[T; N]>());
        // SAFETY: the caller's promise.
        unsafe {
            if structure == Structure::Symmetric {
                let diagonal: [T; N] = from_fn(|n| *columns[n].1.wrapping_add(first + n));
                let sums = pass::<T, R, N, true, true>(columns, *own_x, x, y);
                *own_y = from_fn(|n| (*own_y)[n] + (diagonal[n] * (*own_x)[n] + sums[n]));
            } else if a.shape.transposed {
                *own_y = pass::<T, R, N, false, true>(columns, [T::zero(); N], x, y);
            } else {
                pass::<T, R, N, true, false>(columns, *own_x, x, y);
            }
            if structure == Structure::UnitDiagonal {
                *own_y = from_fn(|n| (*own_y)[n] + (*own_x)[n]);
            }
        }
    }
    let grouped = columns.end - columns.len() % GROUP;
    // SAFETY: the caller's promise.
    unsafe {
        for first in (columns.start..grouped).step_by(GROUP) {
            group::<T, R, GROUP>(a, structure, first, x, y);
        }
        for first in grouped..columns.end {
            group::<T, R, 1>(a, structure, first, x, y);
        }
    }
}

/// `y = finish(a x, y)`. Each thread sums into a vector of its own, and `y` is written last, so it may be `x`.
unsafe fn product<T: Real>(a: Columns, structure: Structure, x: Grid, y: Grid, finish: impl Fn(T, T) -> T) {
    let (parts, length, mut scratch) = (a.parts(), y.rows as usize, Vector::new());
    // Dot products each have an element of their own, so they can share one vector.
    let apart = usize::from(structure == Structure::Symmetric || !a.shape.transposed);
    // Each vector starts on a cache line.
    let pitch = length.next_multiple_of(16);
    let mut sums = SmallVec::<[T; 512]>::new();
    sums.reserve_exact(pitch * (1 + apart * (parts.len() - 1)) + 16);
    // SAFETY: the caller's promise; each part writes only its own sums, and zeroes them first.
    unsafe {
        let (x, first) =
            (packed::<T>(x, &mut scratch) as usize, (sums.as_mut_ptr() as usize).next_multiple_of(64));
        let sums_of = |part: usize| (first as *mut T).add(apart * part * pitch);
        let reach = |part: usize| match &parts[part] {
            _ if part == 0 => 0..length,
            columns if apart == 0 || columns.is_empty() => 0..0,
            columns => a.get::<T>(columns.start).0.start..a.get::<T>(columns.end - 1).0.end,
        };
        let zero = |part: usize| sums_of(part).add(reach(part).start).write_bytes(0, reach(part).len());
        zero(0);
        crew::share(parts.len(), parts.len(), |part| {
            if part > 0 {
                zero(part);
            }
            widest!(accumulate::<T>(a, structure, parts[part].clone(), x as *const T, sums_of(part)))
        });
        let total = Line::packed(sums_of(0));
        for part in 1..parts.len() {
            let (rows, more) = (reach(part), Line::packed(sums_of(part)));
            combine(rows.len(), total.from(rows.start), [more.from(rows.start)], |sum, [more]| sum + more);
        }
        combine(length, Line::down(y, 0, 0), [total], move |old, [sum]| finish(sum, old));
    }
}

pub unsafe fn multiply<T: Real>(alpha: T, shape: Shape, symmetric: bool, a: Grid, x: Grid, beta: T, y: Grid) {
    let structure = if symmetric { Structure::Symmetric } else { Structure::Plain };
    let finish = move |sum: T, old: T| if beta.is_zero() { alpha * sum } else { alpha * sum + beta * old };
    // SAFETY: the caller's promise.
    unsafe { product(Columns::new(shape, a), structure, x, y, finish) }
}

pub unsafe fn multiply_in_place<T: Real>(shape: Shape, unit: bool, a: Grid, x: Grid) {
    let structure = if unit { Structure::UnitDiagonal } else { Structure::Plain };
    // SAFETY: the caller's promise.
    unsafe { product(Columns::new(shape, a), structure, x, x, |sum: T, _| sum) }
}

pub unsafe fn solve<T: Real>(shape: Shape, unit: bool, a: Grid, vector: Grid) {
    /// Solves for `N` unknowns: their own small triangle one by one, and the rest of their columns in one pass.
    #[inline(always)]
    unsafe fn group<T: Real, R: Register<T>, const N: usize>(a: Columns, unit: bool, done: usize, x: *mut T) {
        let (lower, transposed) = (a.shape.is_lower(), a.shape.transposed);
        let forwards = lower != transposed;
        let first = if forwards { done } else { a.shape.rows as usize - done - N };
        let mut columns = [const { (0..0, std::ptr::null_mut()) }; N];
        for (n, column) in columns.iter_mut().enumerate() {
            let (rows, start) = a.get::<T>(first + n);
            *column = (
                if lower { first + N..rows.end.max(first + N) } else { rows.start.min(first)..first },
                start,
            );
        }
        let reach = a.shape.below.max(a.shape.above) as usize;
        // SAFETY: the caller's promise; only elements within the band's reach of the diagonal are read.
        unsafe {
            let own = x.add(first).cast::<[T; N]>();
            let mut values = *own;
            if transposed {
                let sums = pass::<T, R, N, false, true>(columns.clone(), values, x, x);
                values = from_fn(|n| values[n] - sums[n]);
            }
            let place = |step: usize| if forwards { step } else { N - 1 - step };
            let mut solved = [T::zero(); N];
            for step in 0..N {
                let (n, mut value) = (place(step), values[place(step)]);
                for (earlier, &known) in solved.iter().enumerate().take(step) {
                    if step - earlier <= reach {
                        let (row, column) =
                            if transposed { (place(earlier), n) } else { (n, place(earlier)) };
                        value = value - known * *columns[column].1.wrapping_add(first + row);
                    }
                }
                solved[step] = if unit { value } else { value / *columns[n].1.wrapping_add(first + n) };
            }
            let values: [T; N] = if forwards { solved } else { from_fn(|n| solved[N - 1 - n]) };
            *own = values;
            if !transposed {
                pass::<T, R, N, true, false>(columns, from_fn(|n| -values[n]), x, x);
            }
        }
    }
    #[inline(always)]
    unsafe fn substitute<T: Real, R: Register<T>>(a: Columns, unit: bool, x: *mut T) {
        let order = a.shape.rows as usize;
        // SAFETY: the caller's promise.
        unsafe {
            for done in (0..order / GROUP * GROUP).step_by(GROUP) {
                group::<T, R, GROUP>(a, unit, done, x);
            }
            for done in order / GROUP * GROUP..order {
                group::<T, R, 1>(a, unit, done, x);
            }
        }
    }
    let mut scratch = Vector::new();
    // SAFETY: the caller's promise.
    unsafe {
        let x = packed::<T>(vector, &mut scratch);
        widest!(substitute::<T>(Columns::new(shape, a), unit, x));
        if vector.row_stride != 1 {
            combine(vector.rows as usize, Line::down(vector, 0, 0), [Line::packed(x)], |_, [solved]| solved);
        }
    }
}

pub unsafe fn ger<T: Real>(alpha: T, x: Grid, y: Grid, a: Grid) {
    let (x, y, a) = if a.is_column_major() { (x, y, a) } else { (y, x, a.transposed()) };
    let shape = Shape { storage: Storage::Full, ..Shape::band(a.rows, a.columns, a.rows, a.columns, false) };
    // SAFETY: the caller's promise.
    unsafe { update(alpha, shape, [(x, y)], a) }
}

/// Adds `alpha x y'` to the stored part of `a`, for each pair.
pub unsafe fn update<T: Real, const N: usize>(alpha: T, shape: Shape, pairs: [(Grid, Grid); N], a: Grid) {
    #[inline(always)]
    unsafe fn add<T: Real, R: Register<T>, const N: usize>(
        alpha: T,
        a: Columns,
        columns: Range<usize>,
        pairs: [(usize, Grid); N],
    ) {
        let (xs, ys) = (pairs.map(|(x, _)| x as *mut T), pairs.map(|(_, y)| Line::<T>::down(y, 0, 0)));
        for index in columns {
            // SAFETY: the caller's promise.
            unsafe { add_to::<T, R, N>(a.get(index), xs, from_fn(|n| alpha * *ys[n].at::<false>(index))) };
        }
    }
    let (a, mut scratch): (_, [_; N]) = (Columns::new(shape, a), from_fn(|_| Vector::<T>::new()));
    let parts = a.parts();
    // SAFETY: the caller's promise; each part writes only its own columns.
    unsafe {
        let pairs: [_; N] =
            from_fn(|pair| (packed(pairs[pair].0, &mut scratch[pair]) as usize, pairs[pair].1));
        crew::share(parts.len(), parts.len(), |part| {
            widest!(add::<T, N>(alpha, a, parts[part].clone(), pairs))
        });
    }
}

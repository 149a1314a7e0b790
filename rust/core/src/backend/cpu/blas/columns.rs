//! Level 2 on triangles and bands. Full, banded and packed storage differ only in where each column starts, so
//! each routine is one pass over the columns.

use super::Real;
use super::kernels::{Line, update as combine};
use crate::backend::{Grid, Shape, Storage};
use crate::crew;
use multiversion::multiversion;
use smallvec::SmallVec;
use std::ops::Range;

/// Elements of the matrix that are worth a thread.
const GRAIN: u64 = 1 << 15;

type Vector<T> = SmallVec<[T; 256]>;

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

    /// The rows that a column has, and a pointer to where its row 0 would be.
    #[inline(always)]
    fn get<T>(&self, column: usize) -> (Range<usize>, *mut T) {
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

/// A vector with no gaps: the operand itself if it has none, or else a copy in `scratch`.
unsafe fn packed<T: Real>(vector: Grid, scratch: &mut Vector<T>) -> *mut T {
    if vector.row_stride == 1 {
        return vector.address as *mut T;
    }
    // SAFETY: the vector has so many elements.
    scratch.extend(
        (0..vector.rows as usize).map(|index| unsafe { *Line::<T>::down(vector, 0, 0).at::<false>(index) }),
    );
    scratch.as_mut_ptr()
}

/// Over `rows`: adds `factor` times the column to `y` if `SPREAD`, and returns its product with `x` if `GATHER`.
#[inline(always)]
unsafe fn pass<T: Real, const SPREAD: bool, const GATHER: bool>(
    rows: Range<usize>,
    column: *const T,
    factor: T,
    x: *const T,
    y: *mut T,
) -> T {
    #[inline(always)]
    unsafe fn lanes<T: Real, const SPREAD: bool, const GATHER: bool, const N: usize>(
        rows: &mut Range<usize>,
        column: *const T,
        factor: T,
        x: *const T,
        y: *mut T,
    ) -> [T; N] {
        let mut sums = [T::zero(); N];
        while rows.start + N <= rows.end {
            // SAFETY: the rows are inside the column and the vectors that are used.
            unsafe {
                let read = |from: *const T| from.wrapping_add(rows.start).cast::<[T; N]>().read_unaligned();
                let values = read(column);
                if GATHER {
                    let x = read(x);
                    (0..N).for_each(|lane| sums[lane] = values[lane].mul_add(x[lane], sums[lane]));
                }
                if SPREAD {
                    let mut sum = read(y);
                    (0..N).for_each(|lane| sum[lane] = values[lane].mul_add(factor, sum[lane]));
                    y.wrapping_add(rows.start).cast::<[T; N]>().write_unaligned(sum);
                }
            }
            rows.start += N;
        }
        sums
    }
    let mut rows = rows;
    // SAFETY: the caller's promise.
    unsafe {
        let wide = lanes::<T, SPREAD, GATHER, 32>(&mut rows, column, factor, x, y);
        let mut sums = lanes::<T, SPREAD, GATHER, 8>(&mut rows, column, factor, x, y);
        let [rest] = lanes::<T, SPREAD, GATHER, 1>(&mut rows, column, factor, x, y);
        (0..8).for_each(|lane| {
            sums[lane] = sums[lane] + ((wide[lane] + wide[lane + 8]) + (wide[lane + 16] + wide[lane + 24]))
        });
        (0..4).for_each(|lane| sums[lane] = sums[lane] + sums[lane + 4]);
        rest + ((sums[0] + sums[2]) + (sums[1] + sums[3]))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Structure {
    Plain,
    UnitDiagonal,
    Symmetric,
}

/// Adds to `y` what these stored columns give to the product with `x`.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
unsafe fn accumulate<T: Real>(
    a: Columns,
    structure: Structure,
    columns: Range<usize>,
    x: *const T,
    y: *mut T,
) {
    for index in columns {
        let (rows, column) = a.get::<T>(index);
        let rows = if structure == Structure::Plain { rows } else { a.off_diagonal(rows) };
        // SAFETY: the caller's promise.
        unsafe {
            if structure == Structure::Symmetric {
                let sum = pass::<T, true, true>(rows, column, *x.add(index), x, y);
                *y.add(index) = *y.add(index) + (*column.wrapping_add(index)).mul_add(*x.add(index), sum);
            } else if a.shape.transposed {
                *y.add(index) = pass::<T, false, true>(rows, column, T::zero(), x, y);
            } else {
                pass::<T, true, false>(rows, column, *x.add(index), x, y);
            }
            if structure == Structure::UnitDiagonal {
                *y.add(index) = *y.add(index) + *x.add(index);
            }
        }
    }
}

/// `y = finish(a x, y)`. Each thread sums into a vector of its own, and `y` is written last, so it may be `x`.
unsafe fn product<T: Real>(a: Columns, structure: Structure, x: Grid, y: Grid, finish: impl Fn(T, T) -> T) {
    let (parts, length, mut scratch) = (a.parts(), y.rows as usize, Vector::new());
    // Dot products each have an element of their own, so they can share one vector.
    let apart = usize::from(structure == Structure::Symmetric || !a.shape.transposed);
    let mut sums = Vector::<T>::from_elem(T::zero(), length * (1 + apart * (parts.len() - 1)));
    // SAFETY: the caller's promise; each part writes only its own sums.
    unsafe {
        let (x, first) = (packed::<T>(x, &mut scratch) as usize, sums.as_mut_ptr() as usize);
        let sums_of = |part: usize| (first as *mut T).add(apart * part * length);
        crew::for_each(parts.len(), parts.len(), |part| {
            accumulate(a, structure, parts[part].clone(), x as *const T, sums_of(part))
        });
        let total = Line::packed(sums_of(0));
        (1..1 + apart * (parts.len() - 1))
            .for_each(|part| combine(length, total, [Line::packed(sums_of(part))], |sum, [more]| sum + more));
        combine(length, Line::down(y, 0, 0), [total], |old, [sum]| finish(sum, old));
    }
}

pub unsafe fn multiply<T: Real>(alpha: T, shape: Shape, symmetric: bool, a: Grid, x: Grid, beta: T, y: Grid) {
    let structure = if symmetric { Structure::Symmetric } else { Structure::Plain };
    let finish = |sum: T, old: T| if beta.is_zero() { alpha * sum } else { alpha * sum + beta * old };
    // SAFETY: the caller's promise.
    unsafe { product(Columns::new(shape, a), structure, x, y, finish) }
}

pub unsafe fn multiply_in_place<T: Real>(shape: Shape, unit: bool, a: Grid, x: Grid) {
    let structure = if unit { Structure::UnitDiagonal } else { Structure::Plain };
    // SAFETY: the caller's promise.
    unsafe { product(Columns::new(shape, a), structure, x, x, |sum: T, _| sum) }
}

pub unsafe fn solve<T: Real>(shape: Shape, unit: bool, a: Grid, vector: Grid) {
    #[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
    unsafe fn substitute<T: Real>(a: Columns, unit: bool, x: *mut T) {
        let (order, forwards) = (a.shape.rows as usize, a.shape.is_lower() != a.shape.transposed);
        for index in (0..order).map(|step| if forwards { step } else { order - 1 - step }) {
            let (rows, column) = a.get::<T>(index);
            let rows = a.off_diagonal(rows);
            // SAFETY: the caller's promise.
            unsafe {
                let divide = |value: T| if unit { value } else { value / *column.wrapping_add(index) };
                if a.shape.transposed {
                    *x.add(index) =
                        divide(*x.add(index) - pass::<T, false, true>(rows, column, T::zero(), x, x));
                } else {
                    *x.add(index) = divide(*x.add(index));
                    pass::<T, true, false>(rows, column, -*x.add(index), x, x);
                }
            }
        }
    }
    let mut scratch = Vector::new();
    // SAFETY: the caller's promise.
    unsafe {
        let x = packed::<T>(vector, &mut scratch);
        substitute(Columns::new(shape, a), unit, x);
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
    #[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
    unsafe fn add<T: Real, const N: usize>(
        alpha: T,
        a: Columns,
        columns: Range<usize>,
        pairs: [(usize, Grid); N],
    ) {
        for index in columns {
            let (rows, column) = a.get::<T>(index);
            for (x, y) in pairs {
                // SAFETY: the caller's promise.
                unsafe {
                    let factor = alpha * *Line::<T>::down(y, 0, 0).at::<false>(index);
                    pass::<T, true, false>(rows.clone(), x as *const T, factor, column, column);
                }
            }
        }
    }
    let (a, mut scratch): (_, [_; N]) = (Columns::new(shape, a), std::array::from_fn(|_| Vector::<T>::new()));
    let parts = a.parts();
    // SAFETY: the caller's promise; each part writes only its own columns.
    unsafe {
        let pairs: [_; N] =
            std::array::from_fn(|pair| (packed(pairs[pair].0, &mut scratch[pair]) as usize, pairs[pair].1));
        crew::for_each(parts.len(), parts.len(), |part| add(alpha, a, parts[part].clone(), pairs));
    }
}

//! Turns pointers, sizes and increments into the core's grids. A check names its argument's Fortran position.
//!
//! Checking runs outside the guard against panics, so it has no arithmetic that 32-bit sizes can overflow.

use crate::arguments::{Bad, Checked, Real};
use ferrule_core::blas::{Grid, Kind, Shape, host};

/// A call whose arguments are good.
pub struct Work {
    kind: Kind,
    alpha: f64,
    beta: f64,
    operands: [Grid; 3],
    count: usize,
}

impl Work {
    /// The output is the last operand. If it is empty, there is no work.
    #[inline]
    pub fn new<T: Real, const N: usize>(kind: Kind, alpha: T, beta: T, given: [Grid; N]) -> Option<Self> {
        let (output, operands) = (given[N - 1], std::array::from_fn(|index| given[index.min(N - 1)]));
        let work = Self { kind, alpha: alpha.into(), beta: beta.into(), operands, count: N };
        (output.rows > 0 && output.columns > 0).then_some(work)
    }

    /// # Safety
    /// The operands must be valid, and the output must overlap no input.
    #[inline]
    pub unsafe fn run(&self) {
        // SAFETY: the caller's promise; each routine makes shapes that fit.
        unsafe { host::run(self.kind, self.alpha, self.beta, &self.operands[..self.count]) }
    }
}

pub fn size(value: i32, position: i32) -> Checked<u64> {
    u64::try_from(value).map_err(|_| Bad(position))
}

/// With a negative increment, the pointer is to the last element.
pub fn vector<T: Real>(x: *const T, length: u64, increment: i32) -> Grid {
    let row_stride = if length > 1 { i64::from(increment) } else { 1 };
    let first = x.wrapping_offset((row_stride.min(0) * (1 - length as i64)) as isize);
    Grid { row_stride, ..Grid::packed(first as u64, T::DTYPE, length) }
}

/// A vector of level 2, whose increment must not be 0.
pub fn strided<T: Real>(x: *const T, length: u64, increment: i32, position: i32) -> Checked<Grid> {
    if increment == 0 { Err(Bad(position)) } else { Ok(vector(x, length, increment)) }
}

/// How the matrices of a call lie in memory.
#[derive(Clone, Copy)]
pub struct Layout {
    row_major: bool,
}

impl Layout {
    pub const COLUMN_MAJOR: Self = Self { row_major: false };

    pub fn of(cblas_layout: i32) -> Checked<Self> {
        match cblas_layout {
            101 => Ok(Self { row_major: true }),
            102 => Ok(Self::COLUMN_MAJOR),
            _ => Err(Bad(0)),
        }
    }

    /// The transpose of a matrix is the same memory in the other layout.
    pub fn flipped_if(self, transposed: bool) -> Self {
        Self { row_major: self.row_major != transposed }
    }

    pub fn matrix<T: Real>(
        self,
        a: *const T,
        (rows, columns): (u64, u64),
        ld: i32,
        position: i32,
    ) -> Checked<Grid> {
        if self.row_major {
            return Self::COLUMN_MAJOR.matrix(a, (columns, rows), ld, position).map(Grid::transposed);
        } else if i64::from(ld) < rows.max(1) as i64 {
            return Err(Bad(position));
        }
        Ok(Grid {
            address: a as u64,
            dtype: T::DTYPE,
            rows,
            columns,
            row_stride: 1,
            column_stride: ld.into(),
        })
    }

    /// One triangle of a square matrix.
    pub fn triangle<T: Real>(
        self,
        a: *const T,
        order: u64,
        lower: bool,
        ld: i32,
        position: i32,
    ) -> Checked<(Shape, Grid)> {
        self.matrix(a, (order, order), ld, position).map(|grid| (Shape::full(&grid, lower), grid))
    }

    pub fn packed<T: Real>(self, a: *const T, order: u64, lower: bool) -> (Shape, Grid) {
        (
            Shape::packed(order, lower, self.row_major),
            Grid::packed(a as u64, T::DTYPE, order * (order + 1) / 2),
        )
    }

    pub fn band<T: Real>(
        self,
        a: *const T,
        (rows, columns): (u64, u64),
        (below, above): (u64, u64),
        ld: i32,
        position: i32,
    ) -> Checked<(Shape, Grid)> {
        let lines = if self.row_major { rows } else { columns };
        let grid = Self::COLUMN_MAJOR.matrix(a, (below + above + 1, lines), ld, position)?;
        Ok((Shape::band(rows, columns, below, above, self.row_major), grid))
    }
}

pub fn swapped_if(swap: bool, (first, second): (u64, u64)) -> (u64, u64) {
    if swap { (second, first) } else { (first, second) }
}

//! Level 2. Arguments are checked in their order, so that the first bad one is the one reported.

use crate::arguments::{Checked, Diag, Real, Trans, Uplo};
use crate::operands::{Layout, Work, size, strided, swapped_if};
use ferrule_core::blas::{Grid, Kind, Shape};

matrix_routines! {
    fn gemv(
        layout, trans: Trans, m: i32, n: i32, alpha: T, a: *const T, lda: i32, x: *const T, incx: i32,
        beta: T, y: *mut T, incy: i32
    ) {
        let transposed = trans.is_transposed(1)?;
        let (rows, columns) = swapped_if(transposed, (size(m, 2)?, size(n, 3)?));
        let a = layout.flipped_if(transposed).matrix(a, (rows, columns), lda, 6)?;
        let (x, y) = (strided(x, columns, incx, 8)?, strided(y, rows, incy, 11)?);
        // Unlike `gemm`, a product of no depth leaves the output unscaled.
        Ok(Work::new(Kind::Gemv, alpha, beta, [a, x, y]).filter(|_| columns > 0))
    }

    fn gbmv(
        layout, trans: Trans, m: i32, n: i32, kl: i32, ku: i32, alpha: T, a: *const T, lda: i32, x: *const T,
        incx: i32, beta: T, y: *mut T, incy: i32
    ) {
        let transposed = trans.is_transposed(1)?;
        let (rows, columns) = swapped_if(transposed, (size(m, 2)?, size(n, 3)?));
        let diagonals = swapped_if(transposed, (size(kl, 4)?, size(ku, 5)?));
        let (shape, a) = layout.flipped_if(transposed).band(a, (rows, columns), diagonals, lda, 8)?;
        let (x, y) = (strided(x, columns, incx, 10)?, strided(y, rows, incy, 13)?);
        let kind = Kind::Multiply { shape, symmetric: false };
        Ok(Work::new(kind, alpha, beta, [a, x, y]).filter(|_| columns > 0))
    }

    fn symv(
        layout, uplo: Uplo, n: i32, alpha: T, a: *const T, lda: i32, x: *const T, incx: i32, beta: T,
        y: *mut T, incy: i32
    ) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let a = layout.triangle(a, n, lower, lda, 5)?;
        Ok(symmetric(alpha, a, strided(x, n, incx, 7)?, beta, strided(y, n, incy, 10)?))
    }

    fn sbmv(
        layout, uplo: Uplo, n: i32, k: i32, alpha: T, a: *const T, lda: i32, x: *const T, incx: i32, beta: T,
        y: *mut T, incy: i32
    ) {
        let (lower, n, k) = (uplo.is_lower(1)?, size(n, 2)?, size(k, 3)?);
        let a = layout.band(a, (n, n), swapped_if(lower, (0, k)), lda, 6)?;
        Ok(symmetric(alpha, a, strided(x, n, incx, 8)?, beta, strided(y, n, incy, 11)?))
    }

    fn spmv(
        layout, uplo: Uplo, n: i32, alpha: T, a: *const T, x: *const T, incx: i32, beta: T, y: *mut T,
        incy: i32
    ) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let a = layout.packed(a, n, lower);
        Ok(symmetric(alpha, a, strided(x, n, incx, 6)?, beta, strided(y, n, incy, 9)?))
    }

    fn trmv(
        layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *const T, lda: i32, x: *mut T, incx: i32
    ) {
        Triangle::new(layout, uplo, trans, diag, n, false)?.full(a, lda, x, incx)
    }

    fn tbmv(
        layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, k: i32, a: *const T, lda: i32, x: *mut T,
        incx: i32
    ) {
        Triangle::new(layout, uplo, trans, diag, n, false)?.band(k, a, lda, x, incx)
    }

    fn tpmv(layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *const T, x: *mut T, incx: i32) {
        Triangle::new(layout, uplo, trans, diag, n, false)?.packed(a, x, incx)
    }

    fn trsv(
        layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *const T, lda: i32, x: *mut T, incx: i32
    ) {
        Triangle::new(layout, uplo, trans, diag, n, true)?.full(a, lda, x, incx)
    }

    fn tbsv(
        layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, k: i32, a: *const T, lda: i32, x: *mut T,
        incx: i32
    ) {
        Triangle::new(layout, uplo, trans, diag, n, true)?.band(k, a, lda, x, incx)
    }

    fn tpsv(layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, a: *const T, x: *mut T, incx: i32) {
        Triangle::new(layout, uplo, trans, diag, n, true)?.packed(a, x, incx)
    }

    fn ger(
        layout, m: i32, n: i32, alpha: T, x: *const T, incx: i32, y: *const T, incy: i32, a: *mut T, lda: i32
    ) {
        let (m, n) = (size(m, 1)?, size(n, 2)?);
        let (x, y) = (strided(x, m, incx, 5)?, strided(y, n, incy, 7)?);
        Ok(Work::new(Kind::Ger, alpha, T::one(), [x, y, layout.matrix(a, (m, n), lda, 9)?]))
    }

    fn syr(layout, uplo: Uplo, n: i32, alpha: T, x: *const T, incx: i32, a: *mut T, lda: i32) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let (x, (shape, a)) = (strided(x, n, incx, 5)?, layout.triangle(a, n, lower, lda, 7)?);
        Ok(Work::new(Kind::Syr(shape), alpha, T::one(), [x, a]))
    }

    fn spr(layout, uplo: Uplo, n: i32, alpha: T, x: *const T, incx: i32, a: *mut T) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let (x, (shape, a)) = (strided(x, n, incx, 5)?, layout.packed(a, n, lower));
        Ok(Work::new(Kind::Syr(shape), alpha, T::one(), [x, a]))
    }

    fn syr2(
        layout, uplo: Uplo, n: i32, alpha: T, x: *const T, incx: i32, y: *const T, incy: i32, a: *mut T,
        lda: i32
    ) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let (x, y) = (strided(x, n, incx, 5)?, strided(y, n, incy, 7)?);
        let (shape, a) = layout.triangle(a, n, lower, lda, 9)?;
        Ok(Work::new(Kind::Syr2(shape), alpha, T::one(), [x, y, a]))
    }

    fn spr2(layout, uplo: Uplo, n: i32, alpha: T, x: *const T, incx: i32, y: *const T, incy: i32, a: *mut T) {
        let (lower, n) = (uplo.is_lower(1)?, size(n, 2)?);
        let (x, y) = (strided(x, n, incx, 5)?, strided(y, n, incy, 7)?);
        let (shape, a) = layout.packed(a, n, lower);
        Ok(Work::new(Kind::Syr2(shape), alpha, T::one(), [x, y, a]))
    }
}

fn symmetric<T: Real>(alpha: T, (shape, a): (Shape, Grid), x: Grid, beta: T, y: Grid) -> Option<Work> {
    Work::new(Kind::Multiply { shape, symmetric: true }, alpha, beta, [a, x, y])
}

/// The first four arguments of a triangular routine, as they describe the matrix after any transposition.
struct Triangle {
    layout: Layout,
    lower: bool,
    unit: bool,
    order: u64,
    solve: bool,
}

impl Triangle {
    fn new(layout: Layout, uplo: Uplo, trans: Trans, diag: Diag, n: i32, solve: bool) -> Checked<Self> {
        let (lower, transposed) = (uplo.is_lower(1)?, trans.is_transposed(2)?);
        let (unit, order) = (diag.is_unit(3)?, size(n, 4)?);
        Ok(Self { layout: layout.flipped_if(transposed), lower: lower != transposed, unit, order, solve })
    }

    fn full<T: Real>(&self, a: *const T, lda: i32, x: *mut T, incx: i32) -> Checked<Option<Work>> {
        self.apply(self.layout.triangle(a, self.order, self.lower, lda, 6)?, x, incx, 8)
    }

    fn band<T: Real>(&self, k: i32, a: *const T, lda: i32, x: *mut T, incx: i32) -> Checked<Option<Work>> {
        let diagonals = swapped_if(self.lower, (0, size(k, 5)?));
        self.apply(self.layout.band(a, (self.order, self.order), diagonals, lda, 7)?, x, incx, 9)
    }

    fn packed<T: Real>(&self, a: *const T, x: *mut T, incx: i32) -> Checked<Option<Work>> {
        self.apply(self.layout.packed(a, self.order, self.lower), x, incx, 7)
    }

    fn apply<T: Real>(
        &self,
        (shape, a): (Shape, Grid),
        x: *mut T,
        incx: i32,
        position: i32,
    ) -> Checked<Option<Work>> {
        let kind = Kind::TriangularVector { shape, unit: self.unit, solve: self.solve };
        Ok(Work::new(kind, T::one(), T::one(), [a, strided(x, self.order, incx, position)?]))
    }
}

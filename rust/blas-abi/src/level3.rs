//! Level 3. The core has only products from the left, so one from the right is given to it transposed.

use crate::arguments::{Checked, Diag, Real, Side, Trans, Uplo};
use crate::operands::{Layout, Work, size, swapped_if};
use ferrule_core::blas::Kind;

matrix_routines! {
    fn gemm(
        layout, transa: Trans, transb: Trans, m: i32, n: i32, k: i32, alpha: T, a: *const T, lda: i32,
        b: *const T, ldb: i32, beta: T, c: *mut T, ldc: i32
    ) {
        let (transa, transb) = (transa.is_transposed(1)?, transb.is_transposed(2)?);
        let (m, n, k) = (size(m, 3)?, size(n, 4)?, size(k, 5)?);
        let a = layout.flipped_if(transa).matrix(a, (m, k), lda, 8)?;
        let b = layout.flipped_if(transb).matrix(b, (k, n), ldb, 10)?;
        Ok(Work::new(Kind::Gemm, alpha, beta, [a, b, layout.matrix(c, (m, n), ldc, 13)?]))
    }

    fn symm(
        layout, side: Side, uplo: Uplo, m: i32, n: i32, alpha: T, a: *const T, lda: i32, b: *const T,
        ldb: i32, beta: T, c: *mut T, ldc: i32
    ) {
        let (right, lower) = (side.is_right(1)?, uplo.is_lower(2)?);
        let (m, n) = swapped_if(right, (size(m, 3)?, size(n, 4)?));
        let (a, layout) = (layout.matrix(a, (m, m), lda, 7)?, layout.flipped_if(right));
        let (b, c) = (layout.matrix(b, (m, n), ldb, 9)?, layout.matrix(c, (m, n), ldc, 12)?);
        Ok(Work::new(Kind::Symm { lower }, alpha, beta, [a, b, c]))
    }

    fn syrk(
        layout, uplo: Uplo, trans: Trans, n: i32, k: i32, alpha: T, a: *const T, lda: i32, beta: T, c: *mut T,
        ldc: i32
    ) {
        let (lower, inputs) = (uplo.is_lower(1)?, layout.flipped_if(trans.is_transposed(2)?));
        let (n, k) = (size(n, 3)?, size(k, 4)?);
        let (a, c) = (inputs.matrix(a, (n, k), lda, 7)?, layout.matrix(c, (n, n), ldc, 10)?);
        Ok(Work::new(Kind::Syrk { lower }, alpha, beta, [a, c]))
    }

    fn syr2k(
        layout, uplo: Uplo, trans: Trans, n: i32, k: i32, alpha: T, a: *const T, lda: i32, b: *const T,
        ldb: i32, beta: T, c: *mut T, ldc: i32
    ) {
        let (lower, inputs) = (uplo.is_lower(1)?, layout.flipped_if(trans.is_transposed(2)?));
        let (n, k) = (size(n, 3)?, size(k, 4)?);
        let (a, b) = (inputs.matrix(a, (n, k), lda, 7)?, inputs.matrix(b, (n, k), ldb, 9)?);
        Ok(Work::new(Kind::Syr2k { lower }, alpha, beta, [a, b, layout.matrix(c, (n, n), ldc, 12)?]))
    }

    fn trmm(
        layout, side: Side, uplo: Uplo, trans: Trans, diag: Diag, m: i32, n: i32, alpha: T, a: *const T,
        lda: i32, b: *mut T, ldb: i32
    ) {
        triangular(layout, (side, uplo, trans, diag), (m, n), alpha, (a, lda), (b, ldb), false)
    }

    fn trsm(
        layout, side: Side, uplo: Uplo, trans: Trans, diag: Diag, m: i32, n: i32, alpha: T, a: *const T,
        lda: i32, b: *mut T, ldb: i32
    ) {
        triangular(layout, (side, uplo, trans, diag), (m, n), alpha, (a, lda), (b, ldb), true)
    }
}

fn triangular<T: Real>(
    layout: Layout,
    (side, uplo, trans, diag): (Side, Uplo, Trans, Diag),
    (m, n): (i32, i32),
    alpha: T,
    (a, lda): (*const T, i32),
    (b, ldb): (*mut T, i32),
    solve: bool,
) -> Checked<Option<Work>> {
    let (right, lower) = (side.is_right(1)?, uplo.is_lower(2)?);
    let (transposed, unit) = (trans.is_transposed(3)? != right, diag.is_unit(4)?);
    let (m, n) = swapped_if(right, (size(m, 5)?, size(n, 6)?));
    let a = layout.flipped_if(transposed).matrix(a, (m, m), lda, 9)?;
    let b = layout.flipped_if(right).matrix(b, (m, n), ldb, 11)?;
    Ok(Work::new(Kind::TriangularMatrix { lower: lower != transposed, unit, solve }, alpha, T::one(), [a, b]))
}

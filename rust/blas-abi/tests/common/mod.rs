//! Some of the symbols, declared as a C program would declare them.

#![allow(dead_code, reason = "each test program calls only some")]

extern crate ferrule_blas_abi as _;

pub const ROW_MAJOR: i32 = 101;
pub const NO_TRANS: i32 = 111;

unsafe extern "C" {
    pub fn cblas_daxpy(n: i32, alpha: f64, x: *const f64, incx: i32, y: *mut f64, incy: i32);
    pub fn cblas_dcopy(n: i32, x: *const f64, incx: i32, y: *mut f64, incy: i32);
    pub fn cblas_dswap(n: i32, x: *mut f64, incx: i32, y: *mut f64, incy: i32);
    pub fn cblas_dscal(n: i32, alpha: f64, x: *mut f64, incx: i32);
    pub fn cblas_ddot(n: i32, x: *const f64, incx: i32, y: *const f64, incy: i32) -> f64;
    pub fn cblas_dsdot(n: i32, x: *const f32, incx: i32, y: *const f32, incy: i32) -> f64;
    pub fn cblas_dasum(n: i32, x: *const f64, incx: i32) -> f64;
    pub fn cblas_dnrm2(n: i32, x: *const f64, incx: i32) -> f64;
    pub fn cblas_idamax(n: i32, x: *const f64, incx: i32) -> usize;
    pub fn idamax_(n: &i32, x: *const f64, incx: &i32) -> i32;
    pub fn dspr_(uplo: &u8, n: &i32, alpha: &f64, x: *const f64, incx: &i32, a: *mut f64);
    pub fn cblas_dgemm(
        layout: i32,
        transa: i32,
        transb: i32,
        m: i32,
        n: i32,
        k: i32,
        alpha: f64,
        a: *const f64,
        lda: i32,
        b: *const f64,
        ldb: i32,
        beta: f64,
        c: *mut f64,
        ldc: i32,
    );
    pub fn ferrule_blas_counters(counters: &mut [u64; 4]);
}

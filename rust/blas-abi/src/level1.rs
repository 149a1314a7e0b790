//! Level 1. It has no bad arguments: a length below 1 is an empty vector, and an increment of 0 repeats an element.

use crate::arguments::{Index, Real};
use crate::operands::vector;
use ferrule_core::blas::{Grid, Kind, givens, host};
use ferrule_core::element::DataType;

/// # Safety
/// Each pointer and increment must give a vector of `n` elements.
#[inline]
unsafe fn update<T: Real, const N: usize>(kind: Kind, alpha: T, n: i32, vectors: [(*const T, i32); N]) {
    if n > 0 {
        // SAFETY: the caller's promise.
        unsafe { host::run(kind, alpha.into(), 1.0, &vectors.map(|(x, inc)| vector(x, n as u64, inc))) }
    }
}

/// The result is `empty` if there are no elements.
///
/// # Safety
/// As for `update`, and `R` must be the type that `dtype` names.
#[inline]
unsafe fn reduce<T: Real, R, const N: usize>(
    kind: Kind,
    (dtype, empty): (DataType, R),
    n: i32,
    vectors: [(*const T, i32); N],
) -> R {
    let mut result = empty;
    if n > 0 {
        let mut operands = [Grid::packed(&raw mut result as u64, dtype, 1); 3];
        operands[..N].copy_from_slice(&vectors.map(|(x, inc)| vector(x, n as u64, inc)));
        // SAFETY: the caller's promise.
        unsafe { host::run(kind, 1.0, 1.0, &operands[..=N]) };
    }
    result
}

/// To `scal`, `asum` and `iamax`, a vector that does not run forwards is empty.
fn forwards(n: i32, increment: i32) -> i32 {
    if increment > 0 { n } else { 0 }
}

vector_routines! {
    unsafe fn copy(n: i32, x: *const T, incx: i32, y: *mut T, incy: i32) -> () {
        // Of copies to one place only the last counts, and any device can do that one.
        let skipped = if incy == 0 { n.max(1) - 1 } else { 0 };
        let (n, x) = (n - skipped, x.wrapping_offset(skipped as isize * incx.max(0) as isize));
        // SAFETY: BLAS's contract.
        unsafe { update(Kind::Copy, T::one(), n, [(x, incx), (y, incy)]) }
    } as "scopy": f32, "dcopy": f64;

    unsafe fn swap(n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32) -> () {
        // SAFETY: BLAS's contract.
        unsafe { update(Kind::Swap, T::one(), n, [(x, incx), (y, incy)]) }
    } as "sswap": f32, "dswap": f64;

    unsafe fn axpy(n: i32, alpha: T, x: *const T, incx: i32, y: *mut T, incy: i32) -> () {
        // SAFETY: BLAS's contract.
        unsafe { update(Kind::Axpy, alpha, n, [(x, incx), (y, incy)]) }
    } as "saxpy": f32, "daxpy": f64;

    unsafe fn scal(n: i32, alpha: T, x: *mut T, incx: i32) -> () {
        // SAFETY: BLAS's contract.
        unsafe { update(Kind::Scal, alpha, forwards(n, incx), [(x, incx)]) }
    } as "sscal": f32, "dscal": f64;

    unsafe fn dot(n: i32, x: *const T, incx: i32, y: *const T, incy: i32) -> T {
        // SAFETY: BLAS's contract.
        unsafe { reduce(Kind::Dot, (T::DTYPE, T::zero()), n, [(x, incx), (y, incy)]) }
    } as "sdot": f32, "ddot": f64;

    /// Sums in FP64.
    unsafe fn wide_dot(n: i32, x: *const T, incx: i32, y: *const T, incy: i32) -> f64 {
        // SAFETY: BLAS's contract.
        unsafe { reduce(Kind::Dot, (DataType::Float64, 0.0), n, [(x, incx), (y, incy)]) }
    } as "dsdot": f32;

    /// Sums in FP64 from `start`, and rounds once.
    unsafe fn wide_dot_from(n: i32, start: T, x: *const T, incx: i32, y: *const T, incy: i32) -> f32 {
        // SAFETY: BLAS's contract.
        (start.into() + unsafe { wide_dot(n, x, incx, y, incy) }) as f32
    } as "sdsdot": f32;

    unsafe fn nrm2(n: i32, x: *const T, incx: i32) -> T {
        // SAFETY: BLAS's contract.
        unsafe { reduce(Kind::Nrm2, (T::DTYPE, T::zero()), n, [(x, incx)]) }
    } as "snrm2": f32, "dnrm2": f64;

    unsafe fn asum(n: i32, x: *const T, incx: i32) -> T {
        // SAFETY: BLAS's contract.
        unsafe { reduce(Kind::Asum, (T::DTYPE, T::zero()), forwards(n, incx), [(x, incx)]) }
    } as "sasum": f32, "dasum": f64;

    unsafe fn iamax(n: i32, x: *const T, incx: i32) -> Index {
        // SAFETY: BLAS's contract.
        Index(unsafe { reduce(Kind::Iamax, (DataType::Int64, -1), forwards(n, incx), [(x, incx)]) })
    } as "isamax": f32, "idamax": f64;

    unsafe fn rot(n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, c: T, s: T) -> () {
        // SAFETY: BLAS's contract.
        unsafe { update(Kind::Rotate([c, s, -s, c].map(T::into)), T::one(), n, [(x, incx), (y, incy)]) }
    } as "srot": f32, "drot": f64;

    /// `param` is a flag and then `[h11, h21, h12, h22]`, of which the flag implies some.
    unsafe fn rotm(n: i32, x: *mut T, incx: i32, y: *mut T, incy: i32, param: *const T) -> () {
        // SAFETY: BLAS's contract.
        let entry = |index| -> f64 { unsafe { *param.add(index) }.into() };
        let matrix = match entry(0) {
            -2.0 => return,
            ..0.0 => [entry(1), entry(3), entry(2), entry(4)],
            0.0 => [1.0, entry(3), entry(2), 1.0],
            _ => [entry(1), 1.0, -1.0, entry(4)],
        };
        // SAFETY: as above.
        unsafe { update(Kind::Rotate(matrix), T::one(), n, [(x, incx), (y, incy)]) }
    } as "srotm": f32, "drotm": f64;

    unsafe fn rotg(a: *mut T, b: *mut T, c: *mut T, s: *mut T) -> () {
        // SAFETY: BLAS's contract.
        unsafe { [*a, *b, *c, *s] = givens::rotg(*a, *b) }
    } as "srotg": f32, "drotg": f64;

    /// The entries of `param` that its flag implies are left as they are.
    unsafe fn rotmg(d1: *mut T, d2: *mut T, x1: *mut T, y1: T, param: *mut T) -> () {
        // SAFETY: BLAS's contract.
        unsafe {
            let (scaled, flag, matrix) = givens::rotmg(*d1, *d2, *x1, y1);
            let stored: &[usize] = match flag {
                -1 => &[0, 1, 2, 3],
                0 => &[1, 2],
                1 => &[0, 3],
                _ => &[],
            };
            ([*d1, *d2, *x1], *param) = (scaled, (flag as f32).into());
            stored.iter().for_each(|&index| *param.add(1 + index) = matrix[index]);
        }
    } as "srotmg": f32, "drotmg": f64;
}

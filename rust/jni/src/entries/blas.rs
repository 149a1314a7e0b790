//! BLAS.

use ferrule_core::array::View;
use ferrule_core::blas;
use ferrule_core::stream::Stream;

natives! {
    fn gemm(stream: &'static Stream, alpha: f64, a: View<'_>, b: View<'_>, beta: f64, c: View<'_>) -> () {
        blas::gemm(stream, alpha, a, b, beta, c)
    }

    fn gemv(stream: &'static Stream, alpha: f64, a: View<'_>, x: View<'_>, beta: f64, y: View<'_>) -> () {
        blas::gemv(stream, alpha, a, x, beta, y)
    }

    fn axpy(stream: &'static Stream, alpha: f64, x: View<'_>, y: View<'_>) -> () {
        blas::axpy(stream, alpha, x, y)
    }

    fn scal(stream: &'static Stream, alpha: f64, x: View<'_>) -> () {
        blas::scal(stream, alpha, x)
    }

    fn dot(stream: &'static Stream, x: View<'_>, y: View<'_>) -> f64 {
        blas::dot(stream, x, y)
    }

    fn nrm2(stream: &'static Stream, x: View<'_>) -> f64 {
        blas::nrm2(stream, x)
    }
}

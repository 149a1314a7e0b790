//! BLAS.

use ferrule_core::array::View;
use ferrule_core::blas;
use ferrule_core::stream::{Sink, Stream};

natives! {
    fn gemm(sink: Sink<'_>, alpha: f64, a: View<'_>, b: View<'_>, beta: f64, c: View<'_>) -> () {
        blas::gemm(sink, alpha, a, b, beta, c)
    }

    fn gemv(sink: Sink<'_>, alpha: f64, a: View<'_>, x: View<'_>, beta: f64, y: View<'_>) -> () {
        blas::gemv(sink, alpha, a, x, beta, y)
    }

    fn axpy(sink: Sink<'_>, alpha: f64, x: View<'_>, y: View<'_>) -> () {
        blas::axpy(sink, alpha, x, y)
    }

    fn scal(sink: Sink<'_>, alpha: f64, x: View<'_>) -> () {
        blas::scal(sink, alpha, x)
    }

    fn dot(stream: &'static Stream, x: View<'_>, y: View<'_>) -> f64 {
        blas::dot(stream, x, y)
    }

    fn nrm2(stream: &'static Stream, x: View<'_>) -> f64 {
        blas::nrm2(stream, x)
    }
}

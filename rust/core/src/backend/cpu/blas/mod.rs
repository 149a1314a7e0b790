//! BLAS on the CPU, each routine written once for both precisions.
//!
//! Every `unsafe fn` here needs its operands valid, and its output to overlap no input.

mod gemm;
mod gemv;
mod kernels;
mod vector;

use crate::backend::Routine;
use crate::element::DataType;
use num_traits::Float;

/// `f32` or `f64`.
pub trait Real: Float + Into<f64> + Send + Sync + 'static {
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }
}

pub unsafe fn run(routine: &Routine) {
    // SAFETY: the caller's promise.
    unsafe {
        if routine.dtype() == DataType::Float32 { run_as::<f32>(routine) } else { run_as::<f64>(routine) }
    }
}

unsafe fn run_as<T: Real>(routine: &Routine) {
    // SAFETY: the caller's promise.
    unsafe {
        match *routine {
            Routine::Gemm { alpha, a, b, beta, c } => gemm::gemm(T::of(alpha), a, b, T::of(beta), c),
            Routine::Gemv { alpha, a, x, beta, y } => gemv::gemv(T::of(alpha), a, x, T::of(beta), y),
            Routine::Axpy { alpha, x, y } => vector::axpy(T::of(alpha), x, y),
            Routine::Scal { alpha, x } => vector::scal(T::of(alpha), x),
            Routine::Dot { x, y, result } => (result as *mut T).write(T::of(vector::dot::<T>(x, y))),
            Routine::Nrm2 { x, result } => (result as *mut T).write(T::of(vector::nrm2::<T>(x))),
        }
    }
}

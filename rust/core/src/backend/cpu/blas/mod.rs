//! BLAS on the CPU, each routine written once for both precisions.
//!
//! Every `unsafe fn` here needs its operands valid, and its output to overlap no input.

mod columns;
mod gemm;
mod gemv;
mod kernels;
mod pass;
mod simd;
mod symmetric;
mod triangular;
mod vector;

use crate::backend::{Factor, Kind, Routine};
use crate::element::DataType;
use num_traits::Float;

/// `f32` or `f64`.
pub trait Real: Float + simd::Registers + Into<f64> + Send + Sync + 'static {
    const TYPE: DataType;

    fn of(value: f64) -> Self;
}

impl Real for f32 {
    const TYPE: DataType = DataType::Float32;

    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const TYPE: DataType = DataType::Float64;

    fn of(value: f64) -> Self {
        value
    }
}

pub unsafe fn run(routine: &Routine) {
    // SAFETY: the caller's promise, which covers the factors' elements.
    unsafe {
        let Factor::At(_) = routine.alpha else { return run_settled(*routine) };
        let read = |factor| match (factor, routine.dtype()) {
            (Factor::At(address), DataType::Float32) => Factor::Value((address as *const f32).read().into()),
            (Factor::At(address), _) => Factor::Value((address as *const f64).read()),
            (known, _) => known,
        };
        let known = Routine { alpha: read(routine.alpha), beta: read(routine.beta), ..*routine };
        known.settle().iter().for_each(|op| super::run(op));
    }
}

/// Runs a routine whose scalars are known and whose special cases are settled. Inlined where the kind is known, it
/// is a call of that kind's kernel.
#[inline(always)]
pub unsafe fn run_settled(routine: Routine) {
    // SAFETY: the caller's promise.
    unsafe {
        if routine.dtype() == DataType::Float32 { run_as::<f32>(routine) } else { run_as::<f64>(routine) }
    }
}

#[inline(always)]
unsafe fn run_as<T: Real>(routine: Routine) {
    let Routine { kind, alpha: Factor::Value(alpha), beta: Factor::Value(beta), a, b, c } = routine else {
        unreachable!("the scalars are known")
    };
    // SAFETY: the caller's promise.
    unsafe {
        let (alpha, beta) = (T::of(alpha), T::of(beta));
        let result = |value| (c.address as *mut T).write(T::of(value));
        match kind {
            Kind::Copy => vector::copy::<T>(a, c),
            Kind::Swap => vector::exchange(b, c, |x: T, y| (y, x)),
            Kind::Rotate(h) => vector::rotate(h.map(T::of), b, c),
            Kind::Axpy => vector::axpy(alpha, a, c),
            Kind::Scal => vector::scal(alpha, c),
            Kind::Dot if c.dtype != a.dtype => (c.address as *mut f64).write(vector::wide_dot(a, b)),
            Kind::Dot => result(vector::dot::<T>(a, b)),
            Kind::Nrm2 => result(vector::nrm2::<T>(a)),
            Kind::Asum => result(vector::asum::<T>(a)),
            Kind::Iamax => (c.address as *mut u64).write(vector::iamax::<T>(a)),
            Kind::Gemv => gemv::gemv(alpha, a, b, beta, c),
            Kind::Multiply { shape, symmetric } => columns::multiply(alpha, shape, symmetric, a, b, beta, c),
            Kind::TriangularVector { shape, unit, solve: false } => {
                columns::multiply_in_place::<T>(shape, unit, a, c)
            }
            Kind::TriangularVector { shape, unit, solve: true } => columns::solve::<T>(shape, unit, a, c),
            Kind::Ger => columns::ger(alpha, a, b, c),
            Kind::Syr(shape) => columns::update(alpha, shape, [(a, a)], c),
            Kind::Syr2(shape) => columns::update(alpha, shape, [(a, b), (b, a)], c),
            Kind::Gemm => gemm::gemm(alpha, a, b, beta, c),
            Kind::Symm { lower } => symmetric::symm(alpha, a, lower, b, beta, c),
            Kind::Syrk { lower } => symmetric::rank_update(alpha, &[(a, a)], beta, c, lower),
            Kind::Syr2k { lower } => symmetric::rank_update(alpha, &[(a, b), (b, a)], beta, c, lower),
            Kind::TriangularMatrix { lower, unit, solve } => {
                triangular::Triangular { lower, unit, solve }.apply(alpha, a, c)
            }
        }
    }
}

//! Launches the kernel in `small_gemm.cu`.

use super::builtin::{Builtin, operand};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Factor, Kind, Routine};
use crate::element::DataType;
use cudarc::driver::sys::CUstream;

const SIDE: u64 = 16;

#[repr(C)]
struct Job {
    /// The address and the two strides of a, b and c.
    operands: [[i64; 3]; 3],
    alpha: f64,
    beta: f64,
    extents: [i32; 3],
}

/// Whether the kernel beats cuBLAS: it must be done in about the time that cuBLAS takes to queue a call. On an
/// H100 it is ahead up to 300 cubed in FP32 and 190 in FP64; this admits 256 and 176.
pub fn suits(gpu: &Gpu, Routine { kind, alpha, a, c, .. }: &Routine) -> bool {
    if !matches!((kind, alpha), (Kind::Gemm, Factor::Value(_))) {
        return false;
    }
    let waves =
        (c.rows.div_ceil(SIDE) * c.columns.div_ceil(SIDE)).div_ceil(gpu.properties.multiprocessors.into());
    waves.saturating_mul(a.columns.max(64)).saturating_mul(a.dtype.size()) <= 2048
}

/// # Safety
/// The operands must be valid and suit the kernel, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, routine: &Routine) -> Result<()> {
    let Routine { alpha: Factor::Value(alpha), beta: Factor::Value(beta), a, b, c, .. } = *routine else {
        unreachable!("the kernel takes its factors by value")
    };
    let operands = [a, b, c].map(operand);
    let job =
        Job { operands, alpha, beta, extents: [c.rows, c.columns, a.columns].map(|extent| extent as i32) };
    let kernel = if a.dtype == DataType::Float32 { Builtin::GemmF32 } else { Builtin::GemmF64 };
    // SAFETY: the caller's promise.
    unsafe { kernel.launch(gpu, stream, [c.rows, c.columns].map(|extent| extent.div_ceil(SIDE) as u32), job) }
}

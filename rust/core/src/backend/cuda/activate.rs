//! Launches the kernel in `activate.cu`.

use super::builtin::{Builtin, THREADS, operand};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Epilogue, Grid};
use cudarc::driver::sys::CUstream;

const EACH: u64 = 4;

#[repr(C)]
struct Job {
    /// The address and the two strides of the matrix and of the bias.
    operands: [[i64; 3]; 2],
    extents: [u64; 2],
    dtype: i32,
    activation: i32,
}

/// # Safety
/// The operands must be valid, and the GPU's context must be current.
pub unsafe fn run(
    gpu: &Gpu,
    stream: CUstream,
    matrix: Grid,
    Epilogue { bias, activation }: Epilogue,
) -> Result<()> {
    let matrix = if bias.is_none() && matrix.is_packed() {
        Grid::packed(matrix.address, matrix.dtype, matrix.len())
    } else {
        matrix
    };
    let job = Job {
        operands: [operand(matrix), bias.map_or([0; 3], operand)],
        extents: [matrix.rows, matrix.columns],
        dtype: matrix.dtype as i32,
        activation: activation as i32,
    };
    let blocks = [matrix.rows.div_ceil(EACH * u64::from(THREADS)), matrix.columns.min(u16::MAX.into())];
    // SAFETY: the caller's promise.
    unsafe { Builtin::Activate.launch(gpu, stream, blocks.map(|count| count as u32), job) }
}

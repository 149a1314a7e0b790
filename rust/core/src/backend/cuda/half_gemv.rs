//! Launches the kernel in `half_gemv.cu`.

use super::builtin::{Builtin, THREADS};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::Product;
use crate::element::DataType;
use cudarc::driver::sys::CUstream;

const ROWS_OF_A_BLOCK: u64 = THREADS as u64 / 16 * 4;

#[repr(C)]
struct Job {
    addresses: [u64; 3],
    stride: i64,
    rows: u64,
    depth: i32,
    dtype: i32,
    alpha: f32,
    beta: f32,
}

/// Whether the rows are what the kernel takes, and enough to fill the GPU many times.
pub fn suits(Product { operands: [a, x, y], count, epilogue, .. }: &Product) -> bool {
    (a.dtype.size(), y.dtype, y.columns, *count) == (2, DataType::Float32, 1, 1)
        && epilogue.is_none()
        && (a.column_stride, x.row_stride, y.row_stride) == (1, 1, 1)
        && (((a.address | x.address) / 2) | a.row_stride as u64 | a.columns).is_multiple_of(8)
        && (64..=4096).contains(&a.columns)
        && a.rows >= 1 << 18
}

/// # Safety
/// The operands must be valid and suit the kernel, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, product: &Product) -> Result<()> {
    let a = product.operands[0];
    let job = Job {
        addresses: product.operands.map(|grid| grid.address),
        stride: a.row_stride / 8,
        rows: a.rows,
        depth: (a.columns / 8) as i32,
        dtype: a.dtype as i32,
        alpha: product.alpha as f32,
        beta: product.beta as f32,
    };
    // SAFETY: the caller's promise.
    unsafe { Builtin::HalfGemv.launch(gpu, stream, [a.rows.div_ceil(ROWS_OF_A_BLOCK) as u32, 1], job) }
}

//! Launches the kernels in `tiny_batch.cu`.

use super::builtin::{Builtin, THREADS, operand};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Grid, Product};
use crate::element::DataType::{Float32, Float64};
use cudarc::driver::sys::CUstream;

#[repr(C)]
struct Job {
    /// Each with its step.
    operands: [[i64; 4]; 3],
    alpha: f64,
    beta: f64,
    /// The rows, the columns, the depth and the threads.
    counts: [u32; 4],
}

/// The kernel that beats cuBLAS on an H100, if one does, and the outputs that each of its threads makes.
fn kernel(Product { operands: [a, b, c], steps, count, table, .. }: &Product) -> Option<(Builtin, u64)> {
    let largest = c.rows.max(c.columns).max(a.columns);
    if *count < 2 || table.is_some() || largest > 24 || count * c.len() > i32::MAX as u64 {
        return None;
    }
    let in_fours = |(grid, step): (&&Grid, &u64)| {
        let across = if grid.row_stride == 1 { grid.column_stride as u64 } else { 0 };
        ((grid.address / 4) | grid.rows | grid.columns | across | step).is_multiple_of(4)
    };
    match a.dtype {
        Float32 if [a, b, c].iter().zip(steps).all(in_fours) => Some((Builtin::BatchF32By4, 16)),
        Float32 if largest <= 12 => Some((Builtin::BatchF32, 1)),
        Float64 if largest <= 12 => Some((Builtin::BatchF64, 1)),
        _ => None,
    }
}

pub fn suits(product: &Product) -> bool {
    kernel(product).is_some()
}

/// # Safety
/// The operands must be valid and suit the kernels, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, product: &Product) -> Result<()> {
    let Product { alpha, beta, operands: operands @ [a, _, c], steps, count, .. } = *product;
    let (kernel, each) = kernel(product).expect("the batch suits a kernel");
    let counts = [c.rows, c.columns, a.columns, count * c.len() / each].map(|count| count as u32);
    let operands = [0, 1, 2].map(|index| {
        let [address, down, across] = operand(operands[index]);
        [address, down, across, steps[index] as i64]
    });
    // SAFETY: the caller's promise.
    unsafe {
        kernel.launch(gpu, stream, [counts[3].div_ceil(THREADS), 1], Job { operands, alpha, beta, counts })
    }
}

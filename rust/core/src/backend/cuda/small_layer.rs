//! Launches the kernels in `small_layer.cu`.

use super::builtin::{Blocks, Builtin, operand};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::Product;
use crate::element::DataType;
use cudarc::driver::sys::CUstream;

#[repr(C)]
struct Job {
    /// `a`, `b`, `c` and the bias.
    operands: [[i64; 3]; 4],
    /// The rows, the columns, the depth and the activation.
    counts: [i32; 4],
}

/// The kernel that beats cuBLASLt on an H100, if one does, and its blocks, which must all run at once.
fn kernel(
    gpu: &Gpu,
    Product { operands: [a, b, c], alpha, beta, count, .. }: &Product,
) -> Option<(Builtin, [u32; 2])> {
    let is_layer = (a.dtype, *alpha, *beta, *count) == (DataType::Float32, 1.0, 0.0, 1);
    if !is_layer || (a.column_stride, b.row_stride) != (1, 1) || !(128..=2048).contains(&a.columns) {
        return None;
    }
    [(Builtin::Layer4x1, 4, 1, 4), (Builtin::Layer8x8, 8, 8, 2)].into_iter().find_map(
        |(kernel, rows, columns, resident)| {
            let blocks = [c.rows.div_ceil(rows), c.columns.div_ceil(columns)];
            (blocks[0] * blocks[1] <= resident * u64::from(gpu.properties.multiprocessors))
                .then(|| (kernel, blocks.map(|count| count as u32)))
        },
    )
}

pub fn suits(gpu: &Gpu, product: &Product) -> bool {
    kernel(gpu, product).is_some()
}

/// # Safety
/// The operands must be valid and suit the kernels, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, product: &Product) -> Result<()> {
    let Product { operands: [a, b, c], epilogue, .. } = *product;
    let (kernel, blocks) = kernel(gpu, product).expect("the layer suits a kernel");
    let job = Job {
        operands: [operand(a), operand(b), operand(c), epilogue.bias.map_or([0; 3], operand)],
        counts: [c.rows as i32, c.columns as i32, a.columns as i32, epilogue.activation as i32],
    };
    // SAFETY: the caller's promise.
    unsafe { kernel.launch(gpu, stream, Blocks { threads: 128, ..blocks.into() }, job) }
}

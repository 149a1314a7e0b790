//! Launches the kernels in `reduce.cu`.

use super::builtin::{Builtin, THREADS};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Kind, Routine};
use crate::element::DataType::Float32;
use cudarc::driver::sys::CUstream;

/// What a block reads at a time.
const CHUNK: u64 = 8 * THREADS as u64;

#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    addresses: [u64; 2],
    strides: [i64; 2],
    length: u64,
    parts: u64,
    result: u64,
    kind: i32,
    narrow_result: i32,
}

fn number(kind: Kind) -> Option<usize> {
    [Kind::Dot, Kind::Nrm2, Kind::Asum, Kind::Iamax].iter().position(|&known| known == kind)
}

pub fn suits(routine: &Routine) -> bool {
    number(routine.kind).is_some()
}

/// Whether one block is quicker than a second launch. It needs no workspace.
pub fn is_short(routine: &Routine) -> bool {
    routine.a.rows <= 4 * CHUNK
}

/// # Safety
/// The operands must be valid, as must the workspace unless they are short, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, routine: &Routine, workspace: u64) -> Result<()> {
    let Routine { kind, a, b, c, .. } = *routine;
    let job = Job {
        addresses: [a.address, b.address],
        strides: [a.row_stride, b.row_stride],
        length: a.rows,
        parts: workspace,
        result: c.address,
        kind: number(kind).expect("the routine is a reduction") as i32,
        narrow_result: (c.dtype == Float32).into(),
    };
    let kernel = if a.dtype == Float32 { Builtin::ReduceF32 } else { Builtin::ReduceF64 };
    // SAFETY: the caller's promise.
    unsafe {
        if is_short(routine) {
            return kernel.launch(gpu, stream, [1, 1], job);
        }
        let blocks = a.rows.div_ceil(CHUNK).min(4 * u64::from(gpu.properties.multiprocessors));
        kernel.launch(gpu, stream, [blocks as u32, 1], job)?;
        Builtin::JoinParts.launch(gpu, stream, [1, 1], Job { length: blocks, ..job })
    }
}

//! Fills, strided copies and casts: the driver's memset where it will do, and else the kernel in `elementwise.cu`.
//!
//! Both functions need valid operands and the GPU's context current.

use super::builtin::{Builtin, THREADS};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::Grid;
use cudarc::driver::sys::CUstream;

/// A block moves a tile of `1 << TILE_BITS` elements.
const TILE_BITS: u32 = 11;
/// In place of a source's type: its address is the value itself.
const LITERAL: i32 = -1;

#[repr(C)]
struct Side {
    address: u64,
    tile_down: i64,
    tile_across: i64,
    fast_step: i64,
    slow_step: i64,
    steps: [i64; (1 << TILE_BITS) / THREADS as usize],
    fast_bits: u32,
    dtype: i32,
    size: i32,
    along_rows: i32,
}

impl Side {
    fn new(grid: Grid, height_bits: u32, along_rows: bool) -> Self {
        let (size, width_bits) = (grid.dtype.size() as i64, TILE_BITS - height_bits);
        let (down, right) = (grid.row_stride * size, grid.column_stride * size);
        let (fast_step, slow_step, fast_bits) =
            if along_rows { (right, down, width_bits) } else { (down, right, height_bits) };
        let step = |element: i64| {
            (element & ((1 << fast_bits) - 1)) * fast_step + (element >> fast_bits) * slow_step
        };
        Self {
            address: grid.address,
            tile_down: down << height_bits,
            tile_across: right << width_bits,
            fast_step,
            slow_step,
            steps: std::array::from_fn(|k| step(k as i64 * i64::from(THREADS))),
            fast_bits,
            dtype: grid.dtype as i32,
            size: size as i32,
            along_rows: along_rows.into(),
        }
    }
}

#[repr(C)]
struct Job {
    to: Side,
    from: Side,
    rows: u64,
    columns: u64,
    tiles_down: u32,
}

impl Job {
    fn new(to: Grid, from: Grid) -> Self {
        // A tile is as tall as it can be, unless it is read across: then it is 32 wide, or as wide as the matrix.
        let (bits_for, along_rows) = (|extent: u64| extent.next_power_of_two().ilog2(), !from.runs_down());
        let width_bits = if along_rows { bits_for(to.columns).min(5) } else { 0 };
        let height_bits = bits_for(to.rows).min(TILE_BITS - width_bits);
        let (rows, columns, tiles_down) = (to.rows, to.columns, to.rows.div_ceil(1 << height_bits) as u32);
        Self {
            to: Side::new(to, height_bits, false),
            from: Side::new(from, height_bits, along_rows),
            rows,
            columns,
            tiles_down,
        }
    }
}

pub unsafe fn fill(gpu: &Gpu, stream: CUstream, to: Grid, bits: u64) -> Result<()> {
    let (driver, address, count) = (gpu.driver(), to.address, to.len() as usize);
    // SAFETY: the caller's promise.
    unsafe {
        match to.dtype.size() {
            1 if to.is_packed() => Ok(driver.cuMemsetD8Async(address, bits as u8, count, stream)?),
            2 if to.is_packed() => Ok(driver.cuMemsetD16Async(address, bits as u16, count, stream)?),
            4 if to.is_packed() => Ok(driver.cuMemsetD32Async(address, bits as u32, count, stream)?),
            8 if to.is_packed() && bits == bits.rotate_left(32) => {
                Ok(driver.cuMemsetD32Async(address, bits as u32, 2 * count, stream)?)
            }
            _ => {
                let job = Job::new(to, to);
                launch(gpu, stream, Job { from: Side { address: bits, dtype: LITERAL, ..job.from }, ..job })
            }
        }
    }
}

pub unsafe fn convert(gpu: &Gpu, stream: CUstream, to: Grid, from: Grid) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(gpu, stream, Job::new(to, from)) }
}

unsafe fn launch(gpu: &Gpu, stream: CUstream, job: Job) -> Result<()> {
    // No GPU has the memory for 2^31 tiles.
    let blocks = job.tiles_down * job.columns.div_ceil(1 << (TILE_BITS - job.to.fast_bits)) as u32;
    // SAFETY: the caller's promise.
    unsafe { Builtin::Convert.launch(gpu, stream, [blocks, 1], job) }
}

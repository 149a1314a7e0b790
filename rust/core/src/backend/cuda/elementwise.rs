//! Fills, strided copies and casts: the driver's memset where it will do, and else the kernel in `elementwise.cu`.
//!
//! Both functions need valid operands and the GPU's context current.

use super::gpu::{Gpu, Shared};
use crate::Result;
use crate::backend::Grid;
use cudarc::driver::sys::{CUfunction, CUstream};
use std::ptr::null_mut;

const PTX: &str = concat!(include_str!("elementwise.ptx"), "\0");
/// A block of `THREADS` moves a tile of `1 << TILE_BITS` elements.
const THREADS: u32 = 256;
const TILE_BITS: u32 = 11;
/// In place of a source's type: its address is the value itself.
const LITERAL: i32 = -1;

/// Our kernels, in one GPU's context.
pub struct Kernels {
    convert: Shared<CUfunction>,
}

impl Kernels {
    fn of(gpu: &Gpu) -> Result<&Self> {
        gpu.kernels.get_or_try_init(|| {
            let (mut module, mut convert) = (null_mut(), null_mut());
            // SAFETY: both strings end in a zero, and the calls write only the locals.
            unsafe {
                gpu.driver().cuModuleLoadData(&raw mut module, PTX.as_ptr().cast())?;
                gpu.driver().cuModuleGetFunction(&raw mut convert, module, c"convert".as_ptr())?;
            }
            Ok(Self { convert: Shared(convert) })
        })
    }
}

#[repr(C)]
struct Side {
    address: u64,
    row_stride: i64,
    column_stride: i64,
    dtype: i32,
    size: i32,
}

impl From<Grid> for Side {
    fn from(Grid { address, dtype, row_stride, column_stride, .. }: Grid) -> Self {
        Self { address, row_stride, column_stride, dtype: dtype as i32, size: dtype.size() as i32 }
    }
}

#[repr(C)]
struct Job {
    to: Side,
    from: Side,
    rows: u64,
    columns: u64,
    tiles_down: u64,
    tiles: u64,
    height_bits: u32,
    transposing: u32,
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
            _ => launch(gpu, stream, to, Side { address: bits, dtype: LITERAL, ..to.into() }, false),
        }
    }
}

pub unsafe fn convert(gpu: &Gpu, stream: CUstream, to: Grid, from: Grid) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { launch(gpu, stream, to, from.into(), !from.runs_down()) }
}

unsafe fn launch(gpu: &Gpu, stream: CUstream, to: Grid, from: Side, transposing: bool) -> Result<()> {
    // A tile is as tall as it can be, unless it is read across: then it is 32 wide, or as wide as the matrix.
    let bits_for = |extent: u64| extent.next_power_of_two().ilog2();
    let width_bits = if transposing { bits_for(to.columns).min(5) } else { 0 };
    let height_bits = bits_for(to.rows).min(TILE_BITS - width_bits);
    let tiles_down = to.rows.div_ceil(1 << height_bits);
    let tiles = tiles_down * to.columns.div_ceil(1 << (TILE_BITS - height_bits));
    let (rows, columns, transposing) = (to.rows, to.columns, transposing.into());
    let mut job = Job { to: to.into(), from, rows, columns, tiles_down, tiles, height_bits, transposing };
    let (function, blocks) = (Kernels::of(gpu)?.convert.0, tiles.min(i32::MAX as u64) as u32);
    let mut arguments = [(&raw mut job).cast()];
    // SAFETY: the kernel takes one `Job`, which the driver copies before it returns.
    Ok(unsafe {
        gpu.driver().cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            THREADS,
            1,
            1,
            0,
            stream,
            arguments.as_mut_ptr(),
            null_mut(),
        )
    }?)
}

//! Copies, fills and casts. For each, the operands must be valid and the output must overlap no input.

use super::in_parallel;
use crate::backend::Grid;
use crate::element::{self, DataType, Run};

/// Elements for one thread at a time.
const GRAIN: u64 = 1 << 17;
/// The side of a square that stays in the cache while it is transposed.
const TILE: u64 = 64;

pub unsafe fn copy(to: u64, from: u64, bytes: u64) {
    let run = |address: u64| Run::packed(DataType::Uint8, address);
    // SAFETY: each part is inside the operands.
    in_parallel(bytes, 4 * GRAIN, |at, bytes| unsafe {
        element::convert(run(to + at), run(from + at), bytes)
    });
}

pub unsafe fn fill(to: Grid, bits: u64) {
    // SAFETY: with strides of 0 the source is the one local.
    unsafe { convert(to, Grid { address: &raw const bits as u64, row_stride: 0, column_stride: 0, ..to }) }
}

pub unsafe fn convert(to: Grid, from: Grid) {
    let rows = to.rows.min(if from.runs_down() { GRAIN } else { TILE });
    let columns = to.columns.min(if from.runs_down() { GRAIN / rows } else { TILE });
    let tiles_down = to.rows.div_ceil(rows);
    in_parallel(tiles_down * to.columns.div_ceil(columns), GRAIN / (rows * columns), |first, count| {
        for (row, column) in
            (first..first + count).map(|tile| (tile % tiles_down * rows, tile / tiles_down * columns))
        {
            for column in column..to.columns.min(column + columns) {
                let run = |grid: Grid| Run {
                    dtype: grid.dtype,
                    address: grid.block(row, column, 1, 1).address,
                    stride: grid.row_stride,
                };
                // SAFETY: this part of the column is inside both operands.
                unsafe { element::convert(run(to), run(from), rows.min(to.rows - row)) };
            }
        }
    });
}

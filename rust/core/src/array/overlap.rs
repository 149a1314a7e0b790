//! Whether two views share memory. Interleaved ones, such as two columns or blocks of a matrix, do not.

use crate::backend::Grid;

/// `count` runs of `run` bytes, `pitch` apart.
#[derive(Clone, Copy)]
struct Footprint {
    start: i64,
    run: i64,
    pitch: i64,
    count: i64,
}

impl Footprint {
    /// Exact for vectors and for matrices with a stride of 1; any other matrix is taken to fill its columns.
    fn of(grid: &Grid) -> Self {
        let grid = if grid.runs_down() { *grid } else { grid.transposed() };
        let size = grid.dtype.size() as i64;
        let down = (grid.rows as i64 - 1) * grid.row_stride * size;
        let across = (grid.columns as i64 - 1) * grid.column_stride * size;
        let start = grid.address as i64 + down.min(0) + across.min(0);
        let (run, stride, count) = match grid.columns {
            1 if grid.row_stride.abs() > 1 => (size, grid.row_stride, grid.rows),
            _ => (down.abs() + size, grid.column_stride, grid.columns),
        };
        Self { start, run, pitch: (stride.abs() * size).max(1), count: count as i64 }
    }

    fn end(&self) -> i64 {
        self.start + (self.count - 1) * self.pitch + self.run
    }

    /// Whether one of the runs meets the `bytes` at `start`.
    fn meets(&self, start: i64, bytes: i64) -> bool {
        let first_to_end_later = ((start - self.start - self.run).div_euclid(self.pitch) + 1).max(0);
        first_to_end_later < self.count && self.start + first_to_end_later * self.pitch < start + bytes
    }
}

/// Neither grid is empty.
pub fn overlap(a: &Grid, b: &Grid) -> bool {
    let (a, b) = (Footprint::of(a), Footprint::of(b));
    if a.end() <= b.start || b.end() <= a.start {
        return false;
    }
    if a.pitch == b.pitch {
        // Run i of `a` meets run j of `b` exactly if run i - j meets the first.
        let extended =
            Footprint { start: a.start - (b.count - 1) * a.pitch, count: a.count + b.count - 1, ..a };
        return extended.meets(b.start, b.run);
    }
    let (few, many) = if a.count < b.count { (a, b) } else { (b, a) };
    (0..few.count).any(|index| many.meets(few.start + index * few.pitch, few.run))
}

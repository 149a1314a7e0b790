//! Launches the kernels of this folder. `job.cuh` says how they share the work.

use super::builtin::Builtin::{self, *};
use super::builtin::{Blocks, THREADS};
use super::gpu::Gpu;
use crate::Result;
use crate::backend::{Grid, Operation, Slot, Task};
use cudarc::driver::sys::CUstream;

const RUN: u64 = 8;

#[derive(Clone, Copy)]
#[repr(C)]
struct Operand {
    address: u64,
    steps: [i64; 2],
    dtype: i32,
}

impl Operand {
    fn of(slot: Slot) -> Self {
        match slot {
            Slot::Value(value) => Self { address: value.to_bits(), steps: [0; 2], dtype: -1 },
            Slot::Grid(Grid { address, dtype, row_stride, column_stride, .. }) => {
                let steps = [row_stride, column_stride].map(|stride| stride * dtype.size() as i64);
                Self { address, steps, dtype: dtype as i32 }
            }
        }
    }
}

#[repr(C)]
struct Job {
    slots: [Operand; 5],
    numbers: [f64; 5],
    rows: u64,
    columns: u64,
    parts: u64,
    part_length: u64,
    seed: u64,
    draws: [u64; 2],
    code: i32,
    detail: i32,
    team_bits: u32,
    aligned: i32,
}

/// Whether each row is a run of neighbours from a multiple of 16 bytes.
fn is_aligned(grid: Grid) -> bool {
    let step = if grid.rows > 1 { grid.row_stride.unsigned_abs() * grid.dtype.size() } else { 0 };
    grid.column_stride == 1 && (grid.address | step).is_multiple_of(16)
}

impl Job {
    /// `streamed` are the slots that are read or written run by run.
    fn new(task: &Task, streamed: std::ops::Range<usize>) -> Self {
        let Task { slots, numbers, parts, seed, draws, .. } = *task;
        let (shape, mut grids) = (task.shape(), slots[streamed].iter().filter_map(|slot| slot.grid()));
        Self {
            slots: slots.map(Operand::of),
            numbers,
            rows: shape.rows,
            columns: shape.columns,
            parts,
            part_length: task.part_length(),
            seed,
            draws,
            code: 0,
            detail: 0,
            team_bits: 5,
            aligned: grids.all(|grid| is_aligned(grid) || grid.column_stride == 0).into(),
        }
    }

    /// Cuts the rows so that each thread has one run.
    fn run_by_run(self) -> Self {
        let team_bits = self.columns.div_ceil(RUN).next_power_of_two().ilog2().min(5);
        Self {
            team_bits,
            part_length: RUN << team_bits,
            parts: self.columns.div_ceil(RUN << team_bits),
            ..self
        }
    }

    /// Sizes the teams for their parts. With plenty of work a thread takes so many runs, so that it spends less on joining.
    fn part_by_part(self, runs: u64) -> Self {
        let each = if self.rows * self.columns > 1 << 22 { runs * RUN } else { RUN };
        let team_bits =
            (self.columns / self.parts).div_ceil(each).next_power_of_two().ilog2().min(THREADS.ilog2());
        Self { team_bits, ..self }
    }
}

fn folding_across(task: &Task) -> Job {
    let mut turned = *task;
    turned.each_grid(Grid::transposed);
    Job { rows: task.parts, draws: [task.shape().columns, 0], ..Job::new(&turned, 0..2) }.run_by_run()
}

/// Rows are copied in units of 16 bytes where they can be.
fn gathering(task: &Task) -> Job {
    let [target, source] = [0, 1].map(|slot| task.slots[slot].grid().expect("a gather has both"));
    let mut job =
        Job { aligned: 0, draws: [source.rows, 0], code: target.dtype.size() as i32, ..Job::new(task, 0..0) };
    let bytes = target.columns * target.dtype.size();
    if is_aligned(target) && is_aligned(source) && bytes.is_multiple_of(16) {
        (job.code, job.columns, job.slots[0].steps[1], job.slots[1].steps[1]) = (16, bytes / 16, 16, 16);
    }
    job.run_by_run()
}

/// # Safety
/// The operands must be valid, and the GPU's context must be current.
pub unsafe fn run(gpu: &Gpu, stream: CUstream, task: &Task) -> Result<()> {
    let (mut threads, mut shared_bytes) = (THREADS, 0);
    let (kernels, job): ([Builtin; 2], _) = match task.operation {
        Operation::Map(function, activation) => (
            [MapF32, MapF64],
            Job { code: function as i32, detail: activation as i32, ..Job::new(task, 0..3) }.run_by_run(),
        ),
        Operation::Adam => ([AdamF32, AdamF64], Job::new(task, 0..5).run_by_run()),
        Operation::Gather => ([Gather; 2], gathering(task)),
        Operation::Fold(fold) if Task::folds_across(task.shape()) => {
            ([FoldAcrossF32, FoldAcrossF64], Job { code: fold as i32, ..folding_across(task) })
        }
        Operation::Fold(fold) => {
            ([FoldF32, FoldF64], Job { code: fold as i32, ..Job::new(task, 1..2) }.part_by_part(8))
        }
        Operation::Rows(function) => (
            [RowsF32, RowsF64],
            Job { code: function as i32, ..Job::new(task, 0..2) }.part_by_part(if task.is_wide() {
                2
            } else {
                4
            }),
        ),
        Operation::Top(1) => {
            ([ArgmaxF32, ArgmaxF64], Job { code: 1, ..Job::new(task, 1..2) }.part_by_part(8))
        }
        Operation::Top(k) => {
            let room = (2 * k as u32).next_power_of_two().max(64);
            let each_warp = room * if task.is_wide() { 16 } else { 8 };
            threads = 32 * ((32 << 10) / each_warp).min(THREADS / 32);
            shared_bytes = threads / 32 * each_warp;
            ([TopF32, TopF64], Job { code: k as i32, detail: room as i32, ..Job::new(task, 1..2) })
        }
    };
    // No GPU has the memory for 2^31 blocks.
    let blocks = ((job.rows * job.parts) << job.team_bits).div_ceil(threads.into()) as u32;
    let blocks = Blocks { threads, shared_bytes, ..[blocks, 1].into() };
    // SAFETY: the caller's promise.
    unsafe { kernels[usize::from(task.is_wide())].launch(gpu, stream, blocks, job) }
}

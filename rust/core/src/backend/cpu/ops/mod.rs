//! Tasks on the CPU. Elements of any type and stride pass through strips of `f32` or `f64`.
//!
//! Every `unsafe fn` here needs the task's operands valid.

mod activation;
mod map;
mod rows;
mod top;

use super::blas::Real;
use super::in_parallel;
use crate::backend::{Grid, Operation, Slot, Task};
use crate::element::{self, DataType, Run};
use std::ops::Range;

const STRIP: usize = 256;
/// Elements for one thread at a time.
const GRAIN: u64 = 1 << 14;

pub unsafe fn run(task: &Task) {
    // SAFETY: the caller's promise.
    unsafe { if task.is_wide() { run_as::<f64>(task) } else { run_as::<f32>(task) } }
}

unsafe fn run_as<T: Real>(task: &Task) {
    // SAFETY: the caller's promise.
    unsafe {
        match task.operation {
            Operation::Map(function, activation) => map::map::<T>(task, function, activation),
            Operation::Adam => map::adam::<T>(task),
            Operation::Gather => map::gather(task),
            Operation::Fold(fold) => rows::fold::<T>(task, fold),
            Operation::Rows(function) => rows::rows::<T>(task, function),
            Operation::Top(k) => top::top::<T>(task, k),
        }
    }
}

/// Some neighbouring columns of one row.
#[derive(Clone, Copy)]
struct Place {
    row: u64,
    first: u64,
    count: usize,
}

impl Place {
    fn one(row: u64, column: u64) -> Self {
        Self { row, first: column, count: 1 }
    }

    fn strips(row: u64, columns: Range<u64>) -> impl Iterator<Item = Self> {
        let end = columns.end;
        columns.step_by(STRIP).map(move |first| Self { row, first, count: STRIP.min((end - first) as usize) })
    }

    fn within(self, grid: Grid) -> Run {
        Run {
            dtype: grid.dtype,
            address: grid.block(self.row, self.first, 1, 1).address,
            stride: grid.column_stride,
        }
    }

    unsafe fn load<T: Real>(self, slot: Slot, strip: &mut [T; STRIP]) -> &mut [T] {
        let strip = &mut strip[..self.count];
        match slot {
            Slot::Value(value) => strip.fill(T::of(value)),
            // SAFETY: the caller's promise, and the strip has room.
            Slot::Grid(grid) => unsafe {
                element::convert(
                    Run::packed(T::TYPE, strip.as_mut_ptr() as u64),
                    self.within(grid),
                    self.count as u64,
                )
            },
        }
        strip
    }

    /// A slot with no grid takes nothing.
    unsafe fn store<T: Real>(self, slot: Slot, strip: &[T]) {
        // SAFETY: as above.
        unsafe { self.store_from(slot, Run::packed(T::TYPE, strip[..self.count].as_ptr() as u64)) }
    }

    unsafe fn store_from(self, slot: Slot, from: Run) {
        // SAFETY: the caller's promise.
        slot.grid()
            .into_iter()
            .for_each(|grid| unsafe { element::convert(self.within(grid), from, self.count as u64) });
    }

    unsafe fn index(self, indices: Grid) -> i64 {
        let mut index = 0;
        // SAFETY: the caller's promise, and the local has room.
        unsafe {
            element::convert(Run::packed(DataType::Int64, &raw mut index as u64), self.within(indices), 1)
        };
        index
    }
}

/// Calls `work` on the crew with each of `0..count`, which has about `size` elements, and with a thread's own state.
fn for_each<S>(count: u64, size: u64, state: impl Fn() -> S + Sync, work: impl Fn(&mut S, u64) + Sync) {
    in_parallel(count, GRAIN / size.max(1), |first, count| {
        let mut state = state();
        (first..first + count).for_each(|index| work(&mut state, index));
    });
}

/// As `for_each`, with each strip of a grid.
fn for_each_strip<S>(shape: Grid, state: impl Fn() -> S + Sync, work: impl Fn(&mut S, Place) + Sync) {
    let across = shape.columns.div_ceil(STRIP as u64);
    for_each(shape.rows * across, shape.columns.min(STRIP as u64), state, |state, index| {
        let first = index % across * STRIP as u64;
        work(state, Place { row: index / across, first, count: STRIP.min((shape.columns - first) as usize) })
    });
}

fn strips<T: Real, const N: usize>() -> [[T; STRIP]; N] {
    [[T::zero(); STRIP]; N]
}

/// NaN wins.
#[inline(always)]
fn larger<T: Real>(a: T, b: T) -> T {
    if a > b || a.is_nan() { a } else { b }
}

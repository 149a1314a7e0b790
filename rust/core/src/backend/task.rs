//! An operation beyond BLAS as plain data. The GPU's `ops/job.cuh` has the enums in the same order.

use super::{Activation, Epilogue, Grid, Op};
use crate::element::DataType;

/// What an elementwise task makes of its inputs `x` and `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Formula {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// NaN wins, here and in `Minimum`.
    Maximum,
    Minimum,
    /// The activation of `x + y`.
    Activate,
    /// `y` times the activation's slope at `x`.
    Gradient,
    /// A random number from `x` to `y`.
    Uniform,
    /// A random number of mean `x` and standard deviation `y`.
    Normal,
}

/// How the elements of a row become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Their sum, divided by the task's first number.
    Sum,
    /// NaN wins.
    Max,
    /// The one that is farthest from the task's first number. They may be integers.
    Farthest,
}

/// A function of whole rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFunction {
    /// Exponentials that add up to 1.
    Softmax,
    /// The softmax, less 1 at the row's label, over the number of rows. A bad label makes the row and its loss NaN.
    CrossEntropy,
    /// A length of 1, unless it is 0.
    Normalize,
    /// A mean of 0 and a variance of 1, with the task's first number added to the variance that it divides by.
    Standardize,
}

/// What a task does, and what its slots hold. A vector of one element for each row is a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The output, `x` and `y`.
    Map(Formula, Activation),
    /// The weights, the gradient, the step and the two moments. The numbers are the learning rate, 1 less each beta,
    /// epsilon, and what the weights are first multiplied by.
    Adam,
    /// The output, with a column for each part, and the input.
    Fold(Fold),
    /// The output and the input; for `CrossEntropy` the output is optional, and the labels and the losses follow.
    Rows(RowFunction),
    /// The largest so many of each part: their optional values, the input, their indices, and optionally what to give
    /// in place of each index.
    Top(u64),
    /// The output, the source and the indices. An index that is out of range leaves its row unwritten.
    Gather,
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    /// Its strides may be 0.
    Grid(Grid),
    /// The same everywhere. An operand that is absent is one of these.
    Value(f64),
}

impl Slot {
    pub const NONE: Self = Self::Value(0.0);

    pub fn grid(self) -> Option<Grid> {
        if let Self::Grid(grid) = self { Some(grid) } else { None }
    }
}

/// The work goes row by row. Operands may be of any floating-point types, and indices INT32 or INT64.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    pub operation: Operation,
    pub slots: [Slot; 5],
    pub numbers: [f64; 5],
    /// Into how many parts each row is cut, for a fold or a selection.
    pub parts: u64,
    pub seed: u64,
    /// What a row and a column add to the number of an element's random draw.
    pub draws: [u64; 2],
}

impl From<Task> for Op {
    fn from(task: Task) -> Self {
        Self::Task(Box::new(task))
    }
}

impl Task {
    pub fn new(operation: Operation, given: &[Slot]) -> Self {
        let slots = std::array::from_fn(|index| given.get(index).copied().unwrap_or(Slot::NONE));
        Self { operation, slots, numbers: [0.0; 5], parts: 1, seed: 0, draws: [0; 2] }
    }

    /// An elementwise task on slots of one shape, turned to run along the first one's memory, as one row if it can be.
    pub fn elementwise(operation: Operation, given: &[Slot]) -> Self {
        let mut task = Self::new(operation, given);
        let output = task.shape();
        task.draws = [output.columns, 1];
        if !output.transposed().runs_down() {
            task.each_grid(Grid::transposed);
            task.draws.reverse();
        }
        let columns = task.shape().columns;
        let draws_on = !matches!(operation, Operation::Map(Formula::Uniform | Formula::Normal, _))
            || task.draws[0] == columns * task.draws[1];
        if draws_on && task.grids().all(|grid| grid.row_stride == columns as i64 * grid.column_stride) {
            task.each_grid(|grid| Grid { rows: 1, columns: grid.len(), ..grid });
        }
        task
    }

    /// Applies a layer's last steps to its output.
    pub fn epilogue(matrix: Grid, Epilogue { bias, activation }: Epilogue) -> Self {
        let slots = [Slot::Grid(matrix), Slot::Grid(matrix), bias.map_or(Slot::Value(-0.0), Slot::Grid)];
        Self::elementwise(Operation::Map(Formula::Activate, activation), &slots)
    }

    pub fn each_grid(&mut self, change: impl Fn(Grid) -> Grid) {
        self.slots = self.slots.map(|slot| slot.grid().map_or(slot, |grid| Slot::Grid(change(grid))));
    }

    pub fn grids(&self) -> impl Iterator<Item = Grid> {
        self.slots.into_iter().filter_map(Slot::grid)
    }

    /// The operand whose rows the work goes over.
    pub fn shape(&self) -> Grid {
        let by_input = matches!(self.operation, Operation::Fold(_) | Operation::Rows(_) | Operation::Top(_));
        self.slots[usize::from(by_input)].grid().expect("the slot holds a grid")
    }

    /// Whether the arithmetic is in FP64, and not in FP32.
    pub fn is_wide(&self) -> bool {
        self.operation == Operation::Fold(Fold::Farthest)
            || self.grids().any(|grid| grid.dtype == DataType::Float64)
    }

    /// The length of each part but the last, which takes the rest of the row.
    pub fn part_length(&self) -> u64 {
        self.shape().columns / self.parts / 8 * 8
    }

    /// The columns of a part.
    pub fn part(&self, part: u64) -> std::ops::Range<u64> {
        let length = self.part_length();
        part * length..if part + 1 == self.parts { self.shape().columns } else { (part + 1) * length }
    }

    /// Whether a fold had better take neighbouring rows together, since it is they that are close in memory.
    pub fn folds_across(input: Grid) -> bool {
        input.rows > 1 && input.runs_down() && input.len() > 1 << 21
    }
}

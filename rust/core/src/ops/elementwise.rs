//! Operations in which each element of the output stands alone.

use super::call::{self, Call, Role, Types};
use crate::Result;
use crate::array::Operand;
use crate::backend::{Activation, Formula, Grid, Operation, Slot, Task};
use crate::element::DataType;
use crate::stream::Sink;

/// An input of an elementwise operation.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// The same everywhere.
    Value(f64),
    /// Of the output's shape, but that one row stands for every row, and one column for every column.
    Elements(&'a Operand<'a>),
}

impl<'a> Input<'a> {
    fn role(self, name: &'static str, output: Grid) -> Result<Role<'a>> {
        let Self::Elements(operand) = self else { return Ok(Role::input(name, None)) };
        let Grid { rows, columns, .. } = operand.grid();
        ensure!(
            [1, output.rows].contains(&rows) && [1, output.columns].contains(&columns),
            Argument,
            "{name} is {rows}x{columns}, which does not fit an output of {}x{}",
            output.rows,
            output.columns
        );
        Ok(Role::input(name, operand))
    }

    /// Its slot, with the output's shape.
    fn spread(self, slot: Slot, Grid { rows, columns, .. }: Grid) -> Slot {
        match (self, slot) {
            (Self::Value(value), _) | (_, Slot::Value(value)) => Slot::Value(value),
            (_, Slot::Grid(grid)) => {
                let row_stride = if grid.rows == 1 { 0 } else { grid.row_stride };
                let column_stride = if grid.columns == 1 { 0 } else { grid.column_stride };
                Slot::Grid(Grid { rows, columns, row_stride, column_stride, ..grid })
            }
        }
    }
}

/// The slots must be the call's, with the first one's shape.
unsafe fn push(call: &mut Call<'_>, task: Task) -> Result<()> {
    if task.shape().len() > 0 {
        // SAFETY: the caller's promise.
        unsafe { call.push(task) };
    }
    Ok(())
}

/// `output = function(x, y)`, which may be in place.
pub fn map(
    sink: Sink<'_>,
    function: Formula,
    activation: Activation,
    [x, y]: [Input<'_>; 2],
    output: &Operand<'_>,
) -> Result<()> {
    seeded(sink, Operation::Map(function, activation), 0, [x, y], output)
}

/// Fills the output by `Uniform` or `Normal`. An element depends only on the seed and its row-major position.
pub fn random(
    sink: Sink<'_>,
    function: Formula,
    seed: u64,
    [x, y]: [f64; 2],
    output: &Operand<'_>,
) -> Result<()> {
    let (width, what) =
        if function == Formula::Uniform { (y - x, "range") } else { (y, "mean and deviation") };
    ensure!(x.is_finite() && width.is_finite() && width >= 0.0, Argument, "{x} and {y} are no {what}");
    let fits = output.grid().dtype == DataType::Float64 || (y as f32 - x as f32).is_finite();
    ensure!(function != Formula::Uniform || fits, Argument, "{x:e} to {y:e} is too wide a range for FLOAT32");
    seeded(sink, Operation::Map(function, Activation::None), seed, [x, y].map(Input::Value), output)
}

fn seeded(
    sink: Sink<'_>,
    operation: Operation,
    seed: u64,
    [x, y]: [Input<'_>; 2],
    output: &Operand<'_>,
) -> Result<()> {
    let shape = output.grid();
    let roles = [
        Role::output("the output", output),
        x.role("the first input", shape)?,
        y.role("the second input", shape)?,
    ];
    call::run(sink, roles, true, |call, [output, of_x, of_y]| {
        let task = Task::elementwise(operation, &[output, x.spread(of_x, shape), y.spread(of_y, shape)]);
        // SAFETY: the inputs were spread to the output's shape.
        unsafe { push(call, Task { seed, ..task }) }
    })
}

/// The settings of [`adam`], named as in its paper. The decay is decoupled, as in AdamW.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "they are described together")]
pub struct Adam {
    pub learning_rate: f64,
    pub betas: [f64; 2],
    pub epsilon: f64,
    pub weight_decay: f64,
}

/// One step, counted from 1, on the weights, their gradient, and the running means of it and of its square.
pub fn adam(
    sink: Sink<'_>,
    settings: Adam,
    step: Input<'_>,
    [weights, gradient, mean, square]: [&Operand<'_>; 4],
) -> Result<()> {
    let (Adam { learning_rate, betas, epsilon, weight_decay }, shape) = (settings, weights.grid());
    if let Input::Value(step) = step {
        ensure!((1.0..).contains(&step), Argument, "steps count from 1, but this is {step}");
    }
    // In 16 bits a count stalls, and small changes to the moments are lost.
    let roles = [
        Role::updated("the weights' view", weights),
        Role::input("the gradient", gradient).shaped(shape.rows, shape.columns)?,
        step.role("the step", shape)?.of(Types::Reals).shaped(1, 1)?,
        Role::updated("the first moment", mean).of(Types::Reals).shaped(shape.rows, shape.columns)?,
        Role::updated("the second moment", square).of(Types::Reals).shaped(shape.rows, shape.columns)?,
    ];
    let numbers =
        [learning_rate, 1.0 - betas[0], 1.0 - betas[1], epsilon, 1.0 - learning_rate * weight_decay];
    call::run(sink, roles, false, |call, mut slots| {
        slots[2] = step.spread(slots[2], shape);
        // SAFETY: all have the weights' shape.
        unsafe { push(call, Task { numbers, ..Task::elementwise(Operation::Adam, &slots) }) }
    })
}

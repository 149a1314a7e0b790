//! Operations on whole rows. Long rows are cut into parts, whose results are the rows of another round.

use super::call::{self, Call, Role, Types};
use crate::Result;
use crate::array::{Operand, Slice};
use crate::backend::{Activation, Fold, Formula, Grid, Operation, RowFunction, Slot, Task};
use crate::element::DataType::{Float32, Float64, Int32};
use crate::stream::Sink;
use crate::transfer::{self, RawMemory};

/// The most that `top` selects.
const MOST_SELECTED: u64 = 1024;

/// How many parts fill a large GPU once, if each has at least `least` elements. It depends on no device, so that a
/// sum's order does not.
fn parts(input: Grid, wanted: u64, least: u64) -> u64 {
    let most = (wanted / input.rows.next_power_of_two()).min(input.columns / least).max(1);
    // Parts are multiples of 8 long, and the last must not get a remainder from each.
    (input.columns / input.columns.div_ceil(most).next_multiple_of(8)).max(1)
}

/// What [`reduce`] makes of a row.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Reduction {
    Sum,
    Mean,
    Max,
}

/// Sets each element of a vector from one row.
pub fn reduce(sink: Sink<'_>, reduction: Reduction, input: &Operand<'_>, output: &Operand<'_>) -> Result<()> {
    let Grid { rows, columns, .. } = input.grid();
    let roles = [Role::output("the output", output).shaped(rows, 1)?, Role::input("the input", input)];
    let (how, divisor, of_nothing) = match reduction {
        Reduction::Sum => (Fold::Sum, 1.0, 0.0),
        Reduction::Mean => (Fold::Sum, columns as f64, f64::NAN),
        Reduction::Max => (Fold::Max, 1.0, f64::NEG_INFINITY),
    };
    // SAFETY: the output has an element for each row.
    call::run(sink, roles, false, |call, [output, input]| unsafe {
        match input.grid().filter(|input| input.len() > 0) {
            Some(input) => return fold(call, how, divisor, input, output),
            None if rows == 0 => {}
            None => call.push(Task::elementwise(
                Operation::Map(Formula::Add, Activation::None),
                &[output, Slot::Value(of_nothing)],
            )),
        }
        Ok(())
    })
}

/// The operands must be the call's, and the input must not be empty.
unsafe fn fold(call: &mut Call<'_>, how: Fold, number: f64, mut input: Grid, output: Slot) -> Result<()> {
    loop {
        let across = Task::folds_across(input);
        let parts = if across { parts(input, 1 << 20, 32) } else { parts(input, 4096, 8192) };
        let mut task = Task {
            parts,
            numbers: [number; 5],
            ..Task::new(Operation::Fold(how), &[output, Slot::Grid(input)])
        };
        if parts > 1 {
            (input, _) =
                call.temporary(if task.is_wide() { Float64 } else { Float32 }, [input.rows, parts], across)?;
            task.slots[0] = Slot::Grid(input);
            task.numbers[0] = if how == Fold::Sum { 1.0 } else { number };
        }
        // SAFETY: the caller's promise, and a temporary has a column for each part.
        unsafe { call.push(task) };
        if parts == 1 {
            return Ok(());
        }
    }
}

/// Waits for the indices, and checks that each is in `0..limit`.
fn check_range(call: &mut Call<'_>, indices: Slot, limit: u64, [noun, unit]: [&str; 2]) -> Result<()> {
    let Some(indices) = indices.grid().filter(|indices| indices.len() > 0) else { return Ok(()) };
    let (stream, (result, buffer), mut farthest) =
        (call.sink.live()?, call.temporary(Float64, [1, 1], true)?, 0f64);
    // SAFETY: the operands are the call's, and the local has room for the result.
    unsafe {
        fold(call, Fold::Farthest, (limit as f64 - 1.0) / 2.0, indices.transposed(), Slot::Grid(result))?;
        call.flush()?;
        transfer::download(stream, Slice::whole(&buffer), &RawMemory::at(&raw mut farthest as u64, 8))?;
    }
    ensure!(
        (0.0..limit as f64).contains(&farthest),
        Bounds,
        "{noun} is {farthest}, but there are {limit} {unit}"
    );
    Ok(())
}

/// Any function but `CrossEntropy`, which may be in place. Only `Standardize` uses `epsilon`.
pub fn rows(
    sink: Sink<'_>,
    function: RowFunction,
    epsilon: f64,
    input: &Operand<'_>,
    output: &Operand<'_>,
) -> Result<()> {
    ensure!(function != RowFunction::CrossEntropy, Argument, "cross-entropy needs labels");
    ensure!((0.0..).contains(&epsilon), Argument, "epsilon is {epsilon}, but must be 0 or more");
    let shape = input.grid();
    let roles = [
        Role::output("the output", output).shaped(shape.rows, shape.columns)?,
        Role::input("the input", input),
    ];
    call::run(sink, roles, true, |call, slots| {
        if shape.len() > 0 {
            // SAFETY: the two have one shape.
            unsafe {
                call.push(Task { numbers: [epsilon; 5], ..Task::new(Operation::Rows(function), &slots) })
            };
        }
        Ok(())
    })
}

/// Each row's loss, and the gradient of their mean, which may replace the logits. It waits to check the labels, but in
/// a graph.
pub fn cross_entropy(
    sink: Sink<'_>,
    [logits, labels, losses]: [&Operand<'_>; 3],
    gradient: Option<&Operand<'_>>,
) -> Result<()> {
    let Grid { rows, columns, .. } = logits.grid();
    ensure!(columns > 0 || rows == 0, Argument, "the logits have no columns");
    let roles = [
        Role::output("the gradient", gradient).shaped(rows, columns)?,
        Role::input("the logits' view", logits),
        Role::input("the labels' view", labels).of(Types::Indices).shaped(rows, 1)?,
        Role::output("the losses' view", losses).shaped(rows, 1)?,
    ];
    call::run(sink, roles, true, |call, slots| {
        if !sink.is_recording() {
            check_range(call, slots[2], columns, ["a label", "classes"])?;
        }
        if rows > 0 {
            // SAFETY: the shapes fit, and the task follows no label that is out of range.
            unsafe { call.push(Task::new(Operation::Rows(RowFunction::CrossEntropy), &slots)) };
        }
        Ok(())
    })
}

/// Sets each row of the output to the source's row at its index. It waits to check the indices.
pub fn gather(
    sink: Sink<'_>,
    source: &Operand<'_>,
    indices: &Operand<'_>,
    output: &Operand<'_>,
) -> Result<()> {
    let (from, to, count) = (source.grid(), output.grid(), indices.grid().rows);
    ensure!(from.dtype == to.dtype, Argument, "the source is {}, but the output is {}", from.dtype, to.dtype);
    let roles = [
        Role::output("the output", output).of(Types::Any).shaped(count, from.columns)?,
        Role::input("the source", source).of(Types::Any),
        Role::input("the indices' view", indices).of(Types::Indices).shaped(count, 1)?,
    ];
    call::run(sink, roles, false, |call, slots| {
        check_range(call, slots[2], from.rows, ["an index", "rows"])?;
        if to.len() > 0 {
            // SAFETY: the shapes fit, and the task follows no index that is out of range.
            unsafe { call.push(Task::new(Operation::Gather, &slots)) };
        }
        Ok(())
    })
}

/// The largest elements of each row, as many as `indices` has columns: largest first, NaN last, and ties by column.
pub fn top(
    sink: Sink<'_>,
    input: &Operand<'_>,
    values: Option<&Operand<'_>>,
    indices: &Operand<'_>,
) -> Result<()> {
    let (Grid { rows, columns, .. }, k) = (input.grid(), indices.grid().columns);
    ensure!(
        k <= columns.min(MOST_SELECTED),
        Argument,
        "k is {k}, but can be at most {MOST_SELECTED}, and a row has {columns} elements"
    );
    ensure!(columns <= 1 << 31, Unsupported, "a row has {columns} elements, but can have at most 2^31");
    let roles = [
        Role::output("the values' view", values).shaped(rows, k)?,
        Role::input("the input", input),
        Role::output("the indices' view", indices).of(Types::Indices).shaped(rows, k)?,
    ];
    call::run(sink, roles, false, |call, [values, mut input, indices]| {
        // Equal values leave a round in the order of their columns, so the next one breaks ties as the first does.
        let mut labels = Slot::NONE;
        while let Some(grid) = input.grid().filter(|_| rows * k > 0) {
            let parts = parts(grid, 4096, if k == 1 { 8192 } else { 2048.max(16 * k) });
            let mut slots = [values, input, indices, labels];
            input = Slot::NONE;
            if parts > 1 {
                input = Slot::Grid(call.temporary(grid.dtype, [rows, parts * k], false)?.0);
                labels = Slot::Grid(call.temporary(Int32, [rows, parts * k], false)?.0);
                (slots[0], slots[2]) = (input, labels);
            }
            // SAFETY: each part has at least `k` elements, and the outputs have `k` columns for each.
            unsafe { call.push(Task { parts, ..Task::new(Operation::Top(k), &slots) }) };
        }
        Ok(())
    })
}

//! BLAS. Arguments are checked here, once for every backend and every caller.
//!
//! [`run`] and [`reduce`] take views and host memory, and work on a stream. [`host`] takes bare pointers.

mod adapt;
pub mod givens;
pub mod host;
pub mod product;
mod shapes;

use crate::Result;
use crate::array::{Access, Operand, Staged, View};
pub use crate::backend::{Factor, Grid, Kind, Routine, Shape};
use crate::element::{DataType, Scalar};
use crate::stream::{Sink, Stream, Use};
use crate::transfer::Stage;
use smallvec::SmallVec;

/// How many threads the CPU backend works on.
pub fn cpu_threads() -> usize {
    crate::crew::size()
}

/// The scalars of a call.
#[derive(Clone, Copy)]
pub enum Factors<'a> {
    /// `alpha` and `beta`.
    Values(f64, f64),
    /// The one element of each of two vectors, as it is when the call runs.
    Elements(&'a Operand<'a>, &'a Operand<'a>),
}

/// For a routine that has no scalars.
pub const NONE: Factors<'static> = Factors::Values(1.0, 1.0);

/// Queues a routine. `operands` are those of `a`, `b` and `c` that its kind names, in that order. If any is in
/// host memory, the call waits and writes the results back.
#[inline]
pub fn run(sink: Sink<'_>, kind: Kind, factors: Factors<'_>, operands: &[&Operand<'_>]) -> Result<()> {
    let mut views = SmallVec::<[View<'_>; 5]>::new();
    let elements = match factors {
        Factors::Values(..) => &[][..],
        Factors::Elements(alpha, beta) => &[alpha, beta],
    };
    for operand in operands.iter().chain(elements) {
        let Operand::Device(view) = operand else {
            return run_staged(sink, kind, factors, operands, elements);
        };
        views.push(*view);
    }
    run_on_views(sink, kind, factors, &views)
}

#[inline(never)]
fn run_staged(
    sink: Sink<'_>,
    kind: Kind,
    factors: Factors<'_>,
    operands: &[&Operand<'_>],
    elements: &[&Operand<'_>],
) -> Result<()> {
    // Nothing is copied for a call that is going to be refused.
    let grids: SmallVec<[_; 3]> = operands.iter().map(|operand| operand.grid()).collect();
    let beta = if let Factors::Values(_, beta) = factors { Factor::Value(beta) } else { Factor::At(0) };
    shapes::check(&shapes::routine(kind, beta, beta, &grids))?;
    let accesses = shapes::accesses(kind, beta).chain([Access::Read; 2]);
    let staged = operands
        .iter()
        .chain(elements)
        .zip(accesses)
        .map(|(operand, access)| Staged::new(sink, operand, access));
    let staged = staged.collect::<Result<SmallVec<[_; 5]>>>()?;
    let views = staged.iter().map(Staged::view).collect::<Result<SmallVec<[_; 5]>>>()?;
    run_on_views(sink, kind, factors, &views)?;
    staged.iter().try_for_each(Staged::write_back)
}

/// The views are the operands, and then the factors' elements if there are any.
fn run_on_views(sink: Sink<'_>, kind: Kind, factors: Factors<'_>, views: &[View<'_>]) -> Result<()> {
    let roles = shapes::roles(kind);
    let (operands, elements) = views.split_at(roles.len());
    let (alpha, beta) = match factors {
        Factors::Values(alpha, beta) => (Factor::Value(alpha), Factor::Value(beta)),
        Factors::Elements(..) => (Factor::At(elements[0].grid.address), Factor::At(elements[1].grid.address)),
    };
    let grids: SmallVec<[_; 3]> = operands.iter().map(|view| view.grid).collect();
    let routine = shapes::routine(kind, alpha, beta, &grids);
    shapes::check(&routine)?;
    for element in elements {
        let (length, dtype, wanted) = (element.grid.len(), element.dtype(), routine.dtype());
        ensure!(
            (length, dtype) == (1, wanted),
            Argument,
            "a scalar must be one element of {wanted}, not {length} of {dtype}"
        );
    }

    let name = |index: usize| roles.get(index).map_or("a scalar", |role| role.name);
    let mut uses = SmallVec::<[Use<'_>; 5]>::new();
    for (index, view) in views.iter().enumerate() {
        view.buffer.check_on(sink.stream(), name(index))?;
        let writes = roles.get(index).is_some_and(|role| role.writes);
        uses.push(Use { buffer: view.buffer, writes });
        if writes {
            view.check_writable(name(index))?;
            let in_place = |other: usize| {
                matches!(kind, Kind::Axpy | Kind::Copy) && other == 0 && views[0].grid == view.grid
            };
            let clash = (0..views.len())
                .find(|&other| other != index && view.overlaps(&views[other]) && !in_place(other));
            if let Some(other) = clash {
                return Err(error!(
                    Argument,
                    "the output {} overlaps the input {}",
                    name(index),
                    name(other)
                ));
            }
        }
    }
    submit(sink, routine, operands, &uses)
}

#[inline]
fn submit(sink: Sink<'_>, routine: Routine, operands: &[View<'_>], uses: &[Use<'_>]) -> Result<()> {
    if sink.device().is_gpu() && adapt::is_needed(&routine) {
        return adapt::submit(sink, routine, operands, uses);
    }
    // SAFETY: the routine is made of the checked views' grids.
    unsafe { sink.submit(uses, routine.settle().as_slice()) }
}

/// Runs a reduction of `inputs`, and waits for its result, which is of the type `dtype`.
pub fn reduce(
    stream: &'static Stream,
    kind: Kind,
    inputs: &[&Operand<'_>],
    dtype: DataType,
) -> Result<Scalar> {
    let staged = inputs
        .iter()
        .map(|input| Staged::new(stream.sink(), input, Access::Read))
        .collect::<Result<SmallVec<[_; 2]>>>()?;
    let views = staged.iter().map(Staged::view).collect::<Result<SmallVec<[_; 2]>>>()?;
    // A GPU writes to pinned memory, so that nobody waits for it while holding the stream's lock.
    let (stage, mut local) = (stream.device().is_gpu().then(|| Stage::take(stream, 8, 8)).transpose()?, 0u64);
    let result = Grid::packed(stage.as_ref().map_or(&raw mut local as u64, Stage::address), dtype, 1);
    let grids: SmallVec<[_; 3]> = views.iter().map(|view| view.grid).chain([result]).collect();
    let routine = shapes::routine(kind, Factor::Value(1.0), Factor::Value(1.0), &grids);
    shapes::check(&routine)?;
    views
        .iter()
        .zip(shapes::roles(kind))
        .try_for_each(|(view, role)| view.buffer.check_on(stream, role.name))?;
    let uses: SmallVec<[_; 3]> =
        views.iter().map(View::read).chain(stage.as_ref().map(Stage::write)).collect();
    // The CPU has written the local by the time that this returns.
    submit(stream.sink(), routine, &views, &uses)?;
    if stage.is_some() {
        stream.synchronize()?;
    }
    // SAFETY: the result is host memory, and the work that writes it is done.
    Ok(Scalar::read(dtype, unsafe {
        std::slice::from_raw_parts(result.address as *const u8, dtype.size() as usize)
    }))
}

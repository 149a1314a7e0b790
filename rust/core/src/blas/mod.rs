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
#[inline(always)]
pub fn run(sink: Sink<'_>, kind: Kind, factors: Factors<'_>, operands: &[&Operand<'_>]) -> Result<()> {
    let elements = match factors {
        Factors::Values(..) => &[][..],
        Factors::Elements(alpha, beta) => &[alpha, beta],
    };
    match on_device(operands.iter().chain(elements)) {
        Some(views) => run_on_views(sink, kind, factors, &views[..operands.len() + elements.len()]),
        None => run_staged(sink, kind, factors, operands, elements),
    }
}

/// The operands' views and then padding, unless one is on the host. A small call's time goes mostly into moving
/// such values about, so they are borrowed, and the path is inlined into each entry point, which knows its kind.
#[inline(always)]
fn on_device<'a>(operands: impl Iterator<Item = &'a &'a Operand<'a>>) -> Option<[&'a View<'a>; 5]> {
    let mut views =
        operands.map(|operand| if let Operand::Device(view) = operand { Some(view) } else { None });
    let mut all = [views.next()??; 5];
    for (slot, view) in all[1..].iter_mut().zip(views) {
        *slot = view?;
    }
    Some(all)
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
    check_apart_on_host(kind, &operands.iter().chain(elements).copied().collect::<SmallVec<[_; 5]>>())?;
    let accesses = shapes::accesses(kind, beta).chain([Access::Read; 2]);
    let staged = operands
        .iter()
        .chain(elements)
        .zip(accesses)
        .map(|(operand, access)| Staged::new(sink, operand, access));
    let staged = staged.collect::<Result<SmallVec<[_; 5]>>>()?;
    let views = staged.iter().map(Staged::view).collect::<Result<SmallVec<[_; 5]>>>()?;
    run_on_copies(sink, kind, factors, &views)?;
    staged.iter().try_for_each(Staged::write_back)
}

/// Their copies on the device would not show it.
fn check_apart_on_host(kind: Kind, operands: &[&Operand<'_>]) -> Result<()> {
    let overlap = |one: usize, other: usize| operands[one].overlaps_on_host(operands[other]);
    shapes::check_apart(kind, operands.len(), |index| operands[index].grid(), overlap)
}

#[inline(never)]
fn run_on_copies(sink: Sink<'_>, kind: Kind, factors: Factors<'_>, views: &[View<'_>]) -> Result<()> {
    run_on_views(sink, kind, factors, &views.iter().collect::<SmallVec<[_; 5]>>())
}

/// The views are the operands, and then the factors' elements if there are any.
#[inline(always)]
fn run_on_views(sink: Sink<'_>, kind: Kind, factors: Factors<'_>, views: &[&View<'_>]) -> Result<()> {
    let roles = shapes::roles(kind);
    let (operands, elements) = views.split_at(roles.len());
    let (alpha, beta) = match factors {
        Factors::Values(alpha, beta) => (Factor::Value(alpha), Factor::Value(beta)),
        Factors::Elements(..) => (Factor::At(elements[0].grid.address), Factor::At(elements[1].grid.address)),
    };
    let name = |index| shapes::name(kind, index);
    for (index, view) in views.iter().enumerate() {
        view.buffer.check_on(sink.stream(), name(index))?;
    }
    let routine = shapes::routine_of(kind, alpha, beta, |index| operands[index].grid);
    shapes::check(&routine)?;
    for element in elements {
        let (length, dtype, wanted) = (element.grid.len(), element.dtype(), routine.dtype());
        ensure!(
            (length, dtype) == (1, wanted),
            Argument,
            "a scalar must be one element of {wanted}, not {length} of {dtype}"
        );
    }

    let mut uses = [views[0].read(); 5];
    for (index, view) in views.iter().enumerate() {
        let writes = roles.get(index).is_some_and(|role| role.writes);
        uses[index] = Use { buffer: view.buffer, writes };
        if writes {
            view.check_writable(name(index))?;
        }
    }
    shapes::check_apart(
        kind,
        views.len(),
        |index| views[index].grid,
        |one, other| views[one].overlaps(views[other]),
    )?;
    if kind == Kind::Swap && routine.b == routine.c {
        return Ok(());
    }
    submit(sink, routine, operands, &uses[..views.len()])
}

#[inline(always)]
fn submit(sink: Sink<'_>, routine: Routine, operands: &[&View<'_>], uses: &[Use<'_>]) -> Result<()> {
    if sink.device().is_gpu() && adapt::is_needed(&routine) {
        return adapt::submit(sink, routine, operands, uses);
    }
    // SAFETY: the routine is made of the checked views' grids.
    unsafe { sink.submit(uses, routine.settle().as_slice()) }
}

/// Runs a reduction of `inputs`, and waits for its result, which is of the type `dtype`.
#[inline(always)]
pub fn reduce(
    stream: &'static Stream,
    kind: Kind,
    inputs: &[&Operand<'_>],
    dtype: DataType,
) -> Result<Scalar> {
    match on_device(inputs.iter()) {
        Some(views) => reduce_views(stream, kind, &views[..inputs.len()], dtype),
        None => reduce_staged(stream, kind, inputs, dtype),
    }
}

#[inline(never)]
fn reduce_staged(
    stream: &'static Stream,
    kind: Kind,
    inputs: &[&Operand<'_>],
    dtype: DataType,
) -> Result<Scalar> {
    let staged = inputs.iter().map(|input| Staged::new(stream.sink(), input, Access::Read));
    let staged = staged.collect::<Result<Vec<_>>>()?;
    let views = staged.iter().map(Staged::view).collect::<Result<Vec<_>>>()?;
    reduce_views(stream, kind, &views.iter().collect::<Vec<_>>(), dtype)
}

#[inline(always)]
fn reduce_views(stream: &'static Stream, kind: Kind, views: &[&View<'_>], dtype: DataType) -> Result<Scalar> {
    // A GPU writes to pinned memory, so that nobody waits for it while holding the stream's lock.
    let (stage, mut local) = (stream.device().is_gpu().then(|| Stage::take(stream, 8, 8)).transpose()?, 0u64);
    let result = Grid::packed(stage.as_ref().map_or(&raw mut local as u64, Stage::address), dtype, 1);
    let grid = |index: usize| views.get(index).map_or(result, |view| view.grid);
    let routine = shapes::routine_of(kind, Factor::Value(1.0), Factor::Value(1.0), grid);
    shapes::check(&routine)?;
    views
        .iter()
        .zip(shapes::roles(kind))
        .try_for_each(|(view, role)| view.buffer.check_on(stream, role.name))?;
    let first = views[0].read();
    let uses = [first, views[views.len() - 1].read(), stage.as_ref().map_or(first, Stage::write)];
    let uses = &uses[2 - views.len()..2 + usize::from(stage.is_some())];
    // The CPU has written the local by the time that this returns.
    submit(stream.sink(), routine, views, uses)?;
    if stage.is_some() {
        stream.synchronize()?;
    }
    // SAFETY: the result is host memory, and the work that writes it is done.
    Ok(Scalar::read(dtype, unsafe {
        std::slice::from_raw_parts(result.address as *const u8, dtype.size() as usize)
    }))
}

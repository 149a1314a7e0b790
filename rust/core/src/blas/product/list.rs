//! A batch of products whose operands may lie anywhere.

use super::{Job, check, check_places, end, must_flip, submit};
use crate::Result;
use crate::array::View;
use crate::backend::{Epilogue, Grid, Kind, Op, Product};
use crate::constants::Constants;
use crate::element::DataType;
use crate::stream::{Sink, Use};

/// Queues the job on each `[a, b, c]`. Nothing is queued unless all are in order.
pub fn multiply_each(sink: Sink<'_>, job: Job<'_>, triples: &[[View<'_>; 3]]) -> Result<()> {
    let alike = are_alike(triples);
    for (index, triple) in triples.iter().enumerate() {
        let checked =
            if alike && index > 0 { Ok(()) } else { check(Kind::Gemm, &job, triple.map(|view| view.grid)) };
        let checked = checked.and_then(|()| check_places(sink, &job, triple));
        checked.map_err(|error| crate::Error::new(error.kind(), format!("product {index}: {error}")))?;
    }
    check_apart(triples.as_flattened())?;
    if sink.device().is_gpu() && alike && suit_one_launch(triples) && job.reads(triples[0][0]) {
        return submit_together(sink, &job, triples);
    }
    triples.iter().filter(|[.., c]| !c.is_empty()).try_for_each(|triple| submit(sink, &job, triple))
}

/// Checks that no output overlaps another view. Only those whose ranges of addresses meet are compared.
fn check_apart(views: &[View<'_>]) -> Result<()> {
    let mut order: Vec<_> = (0..views.len()).filter(|&index| !views[index].is_empty()).collect();
    order.sort_unstable_by_key(|&index| views[index].grid.address);
    let mut inputs_and_outputs = [Vec::<usize>::new(), Vec::new()];
    for index in order {
        let (view, is_output) = (views[index], index % 3 == 2);
        for earlier in &mut inputs_and_outputs[usize::from(!is_output)..] {
            earlier.retain(|&other| end(views[other].grid) > view.grid.address);
            if let Some(other) = earlier.iter().find(|&&other| view.overlaps(&views[other])) {
                let (first, second) = (index.min(*other) / 3, index.max(*other) / 3);
                return Err(error!(
                    Argument,
                    "of the products {first} and {second}, one's output overlaps the other"
                ));
            }
        }
        inputs_and_outputs[usize::from(is_output)].push(index);
    }
    Ok(())
}

/// Whether the products differ only in their addresses.
fn are_alike(triples: &[[View<'_>; 3]]) -> bool {
    let alike = |(view, model): (&View<'_>, &View<'_>)| {
        Grid { address: model.grid.address, ..view.grid } == model.grid
    };
    triples.iter().all(|triple| triple.iter().zip(&triples[0]).all(alike))
}

/// cuBLAS assumes that the addresses, which it cannot see, are aligned.
fn suit_one_launch(triples: &[[View<'_>; 3]]) -> bool {
    let suits = |view: &View<'_>| {
        view.grid.address.is_multiple_of(16) && !view.is_empty() && view.dtype() != DataType::Int8
    };
    triples.len() > 1 && triples.as_flattened().iter().all(suits)
}

fn submit_together(sink: Sink<'_>, job: &Job<'_>, triples: &[[View<'_>; 3]]) -> Result<()> {
    let flipped = must_flip(triples[0][2].grid);
    let slots = if flipped { [1, 0, 2] } else { [0, 1, 2] };
    let operands =
        slots.map(|slot| triples[0][slot].grid).map(|grid| if flipped { grid.transposed() } else { grid });
    let addresses =
        slots.iter().flat_map(|&slot| triples.iter().map(move |triple| triple[slot].grid.address));
    // As a constant, the table is uploaded once for a batch that is repeated, and can be in a graph.
    let bytes: Vec<_> = addresses.flat_map(u64::to_le_bytes).collect();
    let table = Constants::of_bytes(sink.stream(), DataType::Int64, &bytes, DataType::Int64)?;
    let (Job { alpha, beta, tf32, steps, .. }, count) = (*job, triples.len() as u64);
    let product = Product {
        alpha,
        beta,
        operands,
        steps,
        count,
        tf32,
        epilogue: Epilogue::NONE,
        table: Some(table.buffer().address()),
    };
    let mut uses = vec![Use::read(table.buffer())];
    for slot in 0..3 {
        // Neighbours are often of one array, which needs ordering only once.
        let runs = triples.chunk_by(|one, next| crate::Arc::ptr_eq(one[slot].buffer, next[slot].buffer));
        uses.extend(runs.map(|run| Use { buffer: run[0][slot].buffer, writes: slot == 2 }));
    }
    // SAFETY: the table holds the addresses of checked views, which all have the operands' shapes.
    unsafe { sink.submit(&uses, &[Op::Product(Box::new(product))]) }
}

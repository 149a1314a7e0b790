//! Folds and functions of whole rows. Totals are kept in FP64.

use super::{Place, Real, STRIP, for_each, larger, strips};
use crate::backend::{Fold, Grid, RowFunction, Slot, Task};

/// Folds `term` of each value into `total`, by way of several totals at once. `start` must change nothing.
#[inline(always)]
fn fold_strip<T: Real>(
    total: f64,
    values: &[T],
    start: f64,
    term: impl Fn(f64) -> f64,
    join: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((whole, rest), mut lanes) = (values.as_chunks::<8>(), [start; 8]);
    for chunk in whole {
        (0..8).for_each(|lane| lanes[lane] = join(lanes[lane], term(chunk[lane].into())));
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value.into()))).fold(total, &join)
}

pub unsafe fn fold<T: Real>(task: &Task, fold: Fold) {
    let number = task.numbers[0];
    let farther = |a: f64, b: f64| if (a - number).abs() >= (b - number).abs() { a } else { b };
    // SAFETY: the caller's promise.
    unsafe {
        match fold {
            Fold::Sum => fold_by::<T>(task, 0.0, |a, b| a + b, number),
            Fold::Max => fold_by::<T>(task, f64::NEG_INFINITY, larger, 1.0),
            Fold::Farthest => fold_by::<T>(task, number, farther, 1.0),
        }
    }
}

unsafe fn fold_by<T: Real>(task: &Task, start: f64, join: impl Fn(f64, f64) -> f64 + Sync, divisor: f64) {
    let (input, [output, ..], length) = (task.shape(), task.slots, task.shape().columns / task.parts);
    if input.rows < 8 || !input.runs_down() {
        // SAFETY: the caller's promise, and the result is this thread's.
        return for_each(input.rows * task.parts, length, strips::<T, 1>, |[strip], index| unsafe {
            let (row, part) = (index / task.parts, index % task.parts);
            let add = |total, place: Place| {
                fold_strip(total, place.load(task.slots[1], strip), start, |x| x, &join)
            };
            Place::one(row, part)
                .store(output, &[Place::strips(row, task.part(part)).fold(start, add) / divisor]);
        });
    }
    let [output, columns] =
        [output, task.slots[1]].map(|slot| slot.grid().map(Grid::transposed).map_or(slot, Slot::Grid));
    let across = input.rows.div_ceil(STRIP as u64);
    // SAFETY: as above.
    for_each(
        task.parts * across,
        length * input.rows.min(STRIP as u64),
        strips::<T, 1>,
        |[strip], index| unsafe {
            let (part, first, mut totals) = (index / across, index % across * STRIP as u64, [start; STRIP]);
            let place = Place { row: part, first, count: STRIP.min((input.rows - first) as usize) };
            for row in task.part(part) {
                let values = Place { row, ..place }.load(columns, strip);
                totals
                    .iter_mut()
                    .zip(values)
                    .for_each(|(total, value)| *total = join(*total, (*value).into()));
            }
            place.store(output, &totals.map(|total| total / divisor));
        },
    );
}

/// Two passes each find a number, and a third writes the row.
pub unsafe fn rows<T: Real>(task: &Task, function: RowFunction) {
    use RowFunction::*;
    let (Grid { rows, columns, .. }, [output, input, labels, losses, _]) = (task.shape(), task.slots);
    let softens = matches!(function, Softmax | CrossEntropy);
    // SAFETY: the caller's promise; the label is checked, and the row is this thread's.
    for_each(rows, 4 * columns, strips::<T, 1>, |[strip], row| unsafe {
        let (places, add, least) = (|| Place::strips(row, 0..columns), |a, b| a + b, f64::NEG_INFINITY);
        // Taken from the first element, the mean of a constant row is exact.
        let first =
            if function == Standardize { Place::one(row, 0).load(input, strip)[0].into() } else { 0.0 };
        let centre = first
            + places().fold(if softens { least } else { 0.0 }, |total, place| {
                match (function, place.load(input, strip)) {
                    (Standardize, values) => {
                        fold_strip(total, values, 0.0, |x| (x - first) / columns as f64, add)
                    }
                    (Normalize, values) => fold_strip(total, values, 0.0, f64::abs, larger),
                    (_, values) => fold_strip(total, values, least, |x| x, larger),
                }
            });
        let shifted = T::of(centre);
        let shift = |values: &mut [T]| match function {
            Softmax | CrossEntropy => values.iter_mut().for_each(|x| *x = (*x - shifted).exp()),
            // Over the largest magnitude, no square overflows or underflows.
            Normalize if centre != 0.0 => values.iter_mut().for_each(|x| *x = *x / shifted),
            _ => values.iter_mut().for_each(|x| *x = *x - shifted),
        };
        let mut total = places().fold(0.0, |total, place| {
            let values = place.load(input, strip);
            shift(values);
            fold_strip(total, values, 0.0, |x| if softens { x } else { x * x }, add)
        });

        let label = labels.grid().map(|labels| Place::one(row, 0).index(labels) as u64);
        if let Some(label) = label {
            let logit = (label < columns).then(|| Place::one(row, label).load(input, strip)[0].into());
            total = logit.map_or(f64::NAN, |_| total);
            Place::one(row, 0).store(losses, &[total.ln() + (centre - logit.unwrap_or(0.0))]);
        }
        let spread = if function == Standardize { total / columns as f64 + task.numbers[0] } else { total };
        let factor = T::of(if softens {
            1.0 / total
        } else if spread == 0.0 {
            0.0
        } else {
            1.0 / spread.sqrt()
        });
        for place in places().filter(|_| output.grid().is_some()) {
            let values = place.load(input, strip);
            shift(values);
            values.iter_mut().for_each(|x| *x = *x * factor);
            if let Some(label) = label {
                let is_label = |column| T::of(f64::from(column == label));
                (place.first..)
                    .zip(&mut *values)
                    .for_each(|(column, x)| *x = (*x - is_label(column)) / T::of(rows as f64));
            }
            place.store(output, values);
        }
    });
}

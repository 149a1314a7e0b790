//! The largest elements of each part of each row.

use super::{Place, Real, for_each, strips};
use crate::backend::Task;
use crate::element::{DataType, Run};

/// Best first: larger values, NaN last, and then lower columns.
fn order<T: Real>(a: &(T, u64), b: &(T, u64)) -> std::cmp::Ordering {
    b.0.partial_cmp(&a.0).unwrap_or_else(|| a.0.is_nan().cmp(&b.0.is_nan())).then(a.1.cmp(&b.1))
}

/// It collects the elements that beat the last of the best `k` known, and keeps `k` whenever it has twice as many.
pub unsafe fn top<T: Real>(task: &Task, k: u64) {
    let (shape, [values, input, indices, labels, _], kept) = (task.shape(), task.slots, k as usize);
    let state = || (strips::<T, 1>(), Vec::with_capacity(2 * kept));
    // SAFETY: the caller's promise; a part has at least `k` elements, and its results are this thread's.
    for_each(shape.rows * task.parts, shape.columns / task.parts, state, |([strip], best), index| unsafe {
        let (row, part, mut bar) = (index / task.parts, index % task.parts, None::<T>);
        best.clear();
        for place in Place::strips(row, task.part(part)) {
            for (column, &mut value) in (place.first..).zip(place.load(input, strip)) {
                if bar.is_none_or(|bar| value > bar || (bar.is_nan() && !value.is_nan())) {
                    best.push((value, column));
                    if best.len() == 2 * kept {
                        bar = Some(best.select_nth_unstable_by(kept - 1, order).1.0);
                        best.truncate(kept);
                    }
                }
            }
        }
        best.sort_unstable_by(order);
        for (rank, &(value, column)) in (0..k).zip(&*best) {
            let index = labels.grid().map_or(column as i64, |labels| Place::one(row, column).index(labels));
            let place = Place::one(row, part * k + rank);
            place.store(values, &[value]);
            place.store_from(indices, Run::packed(DataType::Int64, &raw const index as u64));
        }
    });
}

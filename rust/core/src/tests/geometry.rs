//! The checks of views, against counting their elements one by one.

use super::*;
use proptest::prelude::*;
use std::collections::HashSet;

const LENGTH: u64 = 120;

/// An offset, and a count and a stride for rows and for columns.
type Shape = (u64, (u64, i64), (u64, i64));

fn elements((offset, (rows, down), (columns, across)): Shape) -> HashSet<i64> {
    (0..rows as i64)
        .flat_map(|row| (0..columns as i64).map(move |column| offset as i64 + row * down + column * across))
        .collect()
}

/// A vector that runs either way, or a matrix in either layout.
fn shapes() -> impl Strategy<Value = Shape> {
    let vector = (0..LENGTH, 0..9u64, 1..12i64, prop_oneof![Just(1), Just(-1)]);
    let matrix =
        (0..LENGTH, 0..6u64, 0..6u64, 0..7i64, any::<bool>()).prop_map(|(offset, fast, slow, gap, flip)| {
            let (fast, slow) = ((fast, 1), (slow, fast as i64 + gap));
            if flip { (offset, slow, fast) } else { (offset, fast, slow) }
        });
    prop_oneof![
        vector.prop_map(|(offset, count, stride, sign)| (offset, (count, stride * sign), (1, 1))),
        matrix
    ]
}

#[test]
fn views_are_refused_exactly_when_outside_and_overlap_exactly_when_they_share_an_element() {
    let [gpu] = gpus(MAPPED);
    let buffer = Buffer::allocate(gpu.streams[0], Space::Device, DataType::Float32, LENGTH).unwrap();
    proptest!(seeded(20_000), |(a in shapes(), b in shapes())| {
        let views = [a, b].map(|shape| {
            let view = View::new(&buffer, shape.0, shape.1, shape.2).ok();
            assert_eq!(view.is_some(), elements(shape).iter().all(|index| (0..LENGTH as i64).contains(index)));
            view
        });
        if let [Some(first), Some(second)] = views {
            prop_assert_eq!(first.overlaps(&second), !elements(a).is_disjoint(&elements(b)));
        }
    });
}

#[test]
fn extents_that_overflow_are_out_of_bounds() {
    let [gpu] = gpus(MAPPED);
    let buffer = allocate(gpu.streams[0], 16).unwrap();
    let huge = [(u64::MAX, i64::MAX), (2, i64::MIN), (1 << 32, 1 << 32), (1 << 63, 0)];
    for (rows, columns) in huge.into_iter().flat_map(|rows| huge.map(|columns| (rows, columns))) {
        assert_eq!(View::new(&buffer, 1, rows, columns).err().unwrap().kind(), crate::Kind::Bounds);
    }
}

//! Reserved memory on traces like an ML server's, with frees that are still pending when the next block is asked.

use super::*;
use crate::memory::SLAB;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use std::collections::VecDeque;

/// A size for each of a request's slots to take in turn, in bytes for each row of its batch. 0 empties the slot.
type Model = &'static [(usize, u64)];

const PERCEPTRON: Model = &[(0, 9_000), (1, 70_000), (0, 25_000), (1, 0), (1, 90_000), (0, 0), (0, 1_000)];
const TRANSFORMER: Model = &[
    (0, 16_384),
    (1, 49_152),
    (2, 65_536),
    (3, 16_384),
    (1, 0),
    (2, 0),
    (0, 0),
    (1, 65_536),
    (0, 16_384),
    (1, 0),
    (3, 0),
    (1, 49_152),
    (2, 65_536),
    (3, 16_384),
    (1, 0),
    (2, 0),
    (0, 0),
    (1, 65_536),
    (0, 16_384),
];

struct Request {
    rows: u64,
    step: usize,
    slots: [Option<Arc<Buffer>>; 4],
}

/// Serves requests, so many at a time on one stream, while long-lived weights come and go among their blocks.
fn serve(seed: u8, model: Model, most_rows: u64, at_once: usize, weights: usize) -> Stats {
    let [gpu] = gpus(Options { capacity: 16 << 30, ..MAPPED });
    let (stream, mut random) = (gpu.streams[0], TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let used = |bytes| {
        let buffer = allocate(stream, bytes).unwrap();
        array::fill(stream.sink(), View::new(&buffer, 0, (1, 1), (1, 1)).unwrap(), Scalar::Int(1))
            .map(|()| buffer)
            .unwrap()
    };
    let (mut loaded, mut active) = (VecDeque::new(), Vec::new());
    for _ in 0..6000 {
        if loaded.len() < weights / 2 || random.random_bool(0.01) {
            loaded.push_back(used(random.random_range(12.0..25.0f64).exp2() as u64));
            loaded.drain(..loaded.len().saturating_sub(weights));
        }
        active.resize_with(at_once, || Request {
            rows: random.random_range(1..=most_rows),
            step: 0,
            slots: Default::default(),
        });
        let index = random.random_range(0..at_once);
        let request = &mut active[index];
        let Some(&(slot, width)) = model.get(request.step) else {
            stream.synchronize().unwrap();
            active.swap_remove(index);
            continue;
        };
        request.step += 1;
        request.slots[slot] = (width > 0).then(|| used(request.rows * width));
    }
    // A device is never dropped, and these hold gigabytes.
    drop((loaded, active));
    gpu.device.trim().unwrap();
    gpu.stats()
}

#[test]
fn reserved_memory_stays_within_15_percent_and_one_slab_of_the_live_peak() {
    for seed in 0..3 {
        for (model, most_rows, at_once, weights) in [
            (PERCEPTRON, 2048, 1, 10),
            (PERCEPTRON, 512, 6, 100),
            (TRANSFORMER, 2048, 1, 60),
            (TRANSFORMER, 512, 4, 40),
            (TRANSFORMER, 2048, 8, 100),
            (TRANSFORMER, 16_384, 2, 200),
        ] {
            let Stats { peak_reserved, peak_live, .. } = serve(seed, model, most_rows, at_once, weights);
            assert!(
                peak_reserved <= peak_live + peak_live * 15 / 100 + SLAB,
                "{peak_reserved} reserved for {peak_live}"
            );
        }
    }
}

//! Lists of products. They are recorded, since only a real GPU can run them.

use super::*;
use crate::Kind;
use crate::array::Run;
use crate::blas::product::{Job, multiply_each};
use crate::constants::Constants;
use crate::graph::Recorder;
use proptest::prelude::*;

const LENGTH: u64 = 400;

fn floats(gpu: Gpu) -> Arc<Buffer> {
    Buffer::allocate(gpu.streams[0], Space::Device, DataType::Float32, LENGTH).unwrap()
}

fn record(gpu: Gpu, lists: &[Vec<Run<'_>>; 3]) -> Result<()> {
    let recorder = Recorder::new(gpu.streams[0])?;
    multiply_each(recorder.sink(), Job::new(1.0, 0.0), lists.each_ref().map(Vec::as_slice))
}

#[test]
fn a_list_is_refused_exactly_when_an_output_shares_an_element() {
    let [gpu] = gpus(MAPPED);
    let buffer = floats(gpu);
    // Each list is two runs of 2x2 matrices: the offsets, where the second run starts, and each run's stride.
    let list = (prop::array::uniform4(0..LENGTH - 42), 1..4usize, prop::array::uniform2(2..40i64));
    proptest!(seeded(5000), |(lists in prop::array::uniform3(list))| {
        let elements = |view: usize| {
            let (offsets, cut, strides) = lists[view / 4];
            let stride = strides[usize::from(view % 4 >= cut)] as u64;
            [0, 1, stride, stride + 1].map(|step| offsets[view % 4] + step)
        };
        let meet = |one, other| elements(one).iter().any(|element| elements(other).contains(element));
        let overlaps = (8..12).any(|output| (0..output).any(|other| meet(output, other)));
        let runs = lists.each_ref().map(|(offsets, cut, strides)| {
            let parts = [&offsets[..*cut], &offsets[*cut..]].into_iter().zip(strides);
            parts.map(|(part, &stride)| Run::new(&buffer, part, (2, 1), (2, stride)).unwrap()).collect()
        });
        let refusal = record(gpu, &runs).err().map(|error| error.kind());
        prop_assert_eq!(refusal, overlaps.then_some(Kind::Argument));
    });
}

#[test]
fn a_run_is_refused_if_any_of_its_views_is_outside() {
    let [gpu] = gpus(MAPPED);
    let buffer = floats(gpu);
    let refusal =
        |offsets, down| Run::new(&buffer, offsets, (2, down), (2, 2)).err().map(|error| error.kind());
    assert_eq!(refusal(&[8, LENGTH - 4, 0], 1), None);
    assert_eq!(refusal(&[8, LENGTH - 3, 0], 1), Some(Kind::Bounds));
    assert_eq!(refusal(&[8, u64::MAX, 0], 1), Some(Kind::Bounds));
    assert_eq!(refusal(&[8, 0, 16], -1), Some(Kind::Bounds));
}

#[test]
fn alike_products_have_one_table_with_the_inputs_swapped_for_a_row_major_output() {
    let [gpu, other] = gpus(MAPPED);
    let (buffer, elsewhere) = (floats(gpu), floats(other));
    for (down, across, table) in [(1, 2, [4, 0, 8, 8, 20, 16]), (2, 1, [8, 8, 4, 0, 20, 16])] {
        let run = |buffer, offsets| Run::new(buffer, offsets, (2, down), (2, across)).unwrap();
        let lists = |last| {
            [
                vec![run(&buffer, &[4, 0])],
                vec![run(&buffer, &[8, 8])],
                vec![run(&buffer, &[20]), run(last, &[16])],
            ]
        };
        let refusal = record(gpu, &lists(&elsewhere)).unwrap_err().to_string();
        assert!(refusal.starts_with("product 1: the output is on gpu:1"), "{refusal}");

        record(gpu, &lists(&buffer)).unwrap();
        let misses = gpu.device.constants().stats().misses;
        let table = table.map(|offset: u64| (buffer.address() + 4 * offset).to_le_bytes());
        Constants::of_bytes(gpu.streams[0], DataType::Int64, table.as_flattened(), DataType::Int64).unwrap();
        assert_eq!(gpu.device.constants().stats().misses, misses);
    }
}

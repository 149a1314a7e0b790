//! What a synchronous CPU cannot show: stream ordering, several devices and faults, on the delayed backend.
//! The rest is tested through Java, where one suite serves both real backends.

mod compiling;
mod faults;
mod files;
mod geometry;
mod lists;
mod ordering;
mod panels;
mod pool;
mod random_steps;
mod traces;
mod transfers;

use crate::array::{self, Operand, Slice, Types, View};
use crate::backend::delayed::{Delayed, Machine, Options};
use crate::device::Device;
use crate::element::{DataType, Scalar};
use crate::memory::{Buffer, Space, Stats};
use crate::stream::Stream;
use crate::transfer::{self, RawMemory};
use crate::{Arc, Result};
use proptest::test_runner::{Config, RngSeed};

const MIB: u64 = 1 << 20;
const MAPPED: Options = Options { capacity: 1024 * MIB, maps: true, admits_peers: true };
const PLAIN: Options = Options { maps: false, admits_peers: false, ..MAPPED };

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() }
}

/// A delayed GPU and three of its streams.
#[derive(Clone, Copy)]
struct Gpu {
    backend: &'static Delayed,
    device: &'static Device,
    streams: [&'static Stream; 3],
}

fn gpus<const N: usize>(options: Options) -> [Gpu; N] {
    let machine = Box::leak(Box::<Machine>::default());
    std::array::from_fn(|index| {
        let backend = Delayed::new(machine, options);
        let device = Device::open(format!("gpu:{index}"), backend);
        let other = || Box::leak(Box::new(device.new_stream().unwrap())).stream();
        Gpu { backend, device, streams: [device.default_stream().unwrap(), other(), other()] }
    })
}

impl Gpu {
    fn stats(&self) -> Stats {
        self.device.memory().stats(Space::Device)
    }
}

fn allocate(stream: &'static Stream, bytes: u64) -> Result<Arc<Buffer>> {
    Buffer::allocate(stream, Space::Device, DataType::Uint8, bytes)
}

fn all(buffer: &Arc<Buffer>) -> View<'_> {
    Slice::whole(buffer).view()
}

fn fill(stream: &'static Stream, buffer: &Arc<Buffer>, value: u8) -> Result<()> {
    array::fill(stream.sink(), all(buffer), Scalar::Int(value.into()))
}

fn filled(stream: &'static Stream, bytes: u64, value: u8) -> Result<Arc<Buffer>> {
    let buffer = allocate(stream, bytes)?;
    fill(stream, &buffer, value).map(|()| buffer)
}

fn copy(stream: &'static Stream, to: &Arc<Buffer>, from: &Arc<Buffer>) -> Result<()> {
    array::copy(stream.sink(), all(to), all(from), Types::MustMatch)
}

fn read(stream: &'static Stream, buffer: &Arc<Buffer>) -> Result<Vec<u8>> {
    let mut bytes = vec![0; buffer.bytes() as usize];
    transfer::download(stream, Slice::whole(buffer), &RawMemory::target(&mut bytes)).map(|()| bytes)
}

#[track_caller]
fn assert_holds(stream: &'static Stream, buffer: &Arc<Buffer>, value: u8) {
    assert_eq!(
        read(stream, buffer).unwrap().into_iter().find(|&byte| byte != value),
        None,
        "expected {value}"
    );
}

/// Queues more work than any amount of polling gets through, and returns its end.
fn backlog(stream: &'static Stream) -> crate::stream::Event {
    let byte = allocate(stream, 1).unwrap();
    (0..5000).for_each(|_| fill(stream, &byte, 1).unwrap());
    crate::stream::Event::record(stream).unwrap()
}

/// Bytes in which a misplaced piece of any size shows.
fn pattern(bytes: u64) -> Vec<u8> {
    (0..bytes).map(|index| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

/// The length of a vector of `length` ones, through BLAS.
fn norm_of_ones(stream: &'static Stream, length: u64) -> Result<f64> {
    let ones = Buffer::allocate(stream, Space::Device, DataType::Float32, length)?;
    fill(stream, &ones, 1)?;
    match crate::blas::reduce(
        stream,
        crate::blas::Kind::Nrm2,
        &[&Operand::Device(all(&ones))],
        DataType::Float32,
    )? {
        Scalar::Float(norm) => Ok(norm),
        other => panic!("{other}"),
    }
}

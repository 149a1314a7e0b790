//! Random programs over two devices, against a model in which all work is done at once.

use super::*;
use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Debug)]
enum Step {
    Allocate {
        bytes: u64,
        pinned: bool,
    },
    Fill(Index),
    /// Copies as much as fits from one buffer to another.
    Copy(Index, Index),
    Check(Index),
    Free(Index),
    Advance,
    Synchronize,
    Trim,
}

fn steps() -> impl Strategy<Value = Vec<(Step, usize, usize)>> {
    let bytes = prop_oneof![4 => 1..3000u64, 3 => Just(4096u64), 1 => 1..3 * MIB];
    let step = prop_oneof![
        8 => (bytes, prop::bool::weighted(0.15)).prop_map(|(bytes, pinned)| Step::Allocate { bytes, pinned }),
        3 => any::<Index>().prop_map(Step::Fill),
        8 => any::<(Index, Index)>().prop_map(|(to, from)| Step::Copy(to, from)),
        1 => any::<Index>().prop_map(Step::Check),
        7 => any::<Index>().prop_map(Step::Free),
        2 => Just(Step::Advance),
        1 => Just(Step::Synchronize),
        1 => Just(Step::Trim),
    ];
    prop::collection::vec((step, 0..2usize, 0..3usize), 1..120)
}

fn run(options: Options, limit: u64, steps: Vec<(Step, usize, usize)>) {
    let gpus = gpus::<2>(options);
    gpus.iter().for_each(|gpu| crate::memory::set_limit(gpu.device, limit).unwrap());
    let mut live: Vec<(Arc<Buffer>, Vec<u8>)> = Vec::new();
    for (number, (step, gpu, lane)) in steps.into_iter().enumerate() {
        let (value, stream) = (number as u8 + 1, gpus[gpu].streams[lane]);
        let near =
            |buffer: &Buffer| gpus.iter().find(|gpu| gpu.device == buffer.device()).unwrap().streams[lane];
        match step {
            Step::Allocate { bytes, pinned } => {
                let space = if pinned { Space::Pinned } else { Space::Device };
                let buffer = match Buffer::allocate(stream, space, DataType::Uint8, bytes) {
                    Ok(buffer) => buffer,
                    Err(error) => {
                        assert!(
                            error.kind() == crate::Kind::OutOfMemory && gpus[gpu].stats().live > 0,
                            "{error}"
                        );
                        continue;
                    }
                };
                let apart = |other: &Buffer| {
                    other.address() >= buffer.address() + bytes
                        || buffer.address() >= other.address() + other.bytes()
                };
                assert!(live.iter().all(|(other, _)| apart(other)));
                let contents = vec![value; bytes as usize];
                transfer::upload(stream, Slice::whole(&buffer), &RawMemory::source(&contents)).unwrap();
                live.push((buffer, contents));
            }
            Step::Advance => stream.poll().unwrap(),
            Step::Synchronize => stream.synchronize().unwrap(),
            Step::Trim => gpus[gpu].device.trim().unwrap(),
            _ if live.is_empty() => {}
            Step::Fill(which) => {
                let (buffer, contents) = which.get_mut(&mut live);
                fill(near(buffer), buffer, value).unwrap();
                contents.fill(value);
            }
            Step::Copy(to, from) => {
                let ((source, contents), (target, _)) = (from.get(&live), to.get(&live));
                let bytes = source.bytes().min(target.bytes());
                let start = |buffer| View::new(buffer, 0, (bytes, 1), (1, 1)).unwrap();
                array::copy(
                    near([target, source][gpu]).sink(),
                    start(target),
                    start(source),
                    Types::MustMatch,
                )
                .unwrap();
                let contents = contents[..bytes as usize].to_vec();
                to.get_mut(&mut live).1[..bytes as usize].copy_from_slice(&contents);
            }
            Step::Check(which) => {
                let (buffer, contents) = which.get(&live);
                assert!(read(near(buffer), buffer).unwrap() == *contents);
            }
            Step::Free(which) => drop(live.swap_remove(which.index(live.len()))),
        }
        assert!(gpus.iter().all(|gpu| gpu.stats().reserved <= limit));
    }
    gpus.iter().rev().for_each(|gpu| gpu.device.synchronize().unwrap());
    for (buffer, contents) in live {
        assert!(read(buffer.device().default_stream().unwrap(), &buffer).unwrap() == contents);
    }
    for gpu in gpus {
        gpu.device.trim().unwrap();
        for space in [Space::Device, Space::Pinned] {
            let (stats, overhead) = (gpu.device.memory().stats(space), gpu.device.memory().overhead(space));
            assert_eq!((stats.live, stats.reserved, overhead, stats.allocations), (0, 0, 0, stats.frees));
        }
        assert_eq!(gpu.device.free_memory().unwrap(), options.capacity);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn blocks_never_overlap_are_never_reused_early_and_all_come_back(steps in steps(), maps: bool, admits_peers: bool, tight: bool) {
        run(Options { maps, admits_peers, ..MAPPED }, if tight { 4 * MIB } else { MAPPED.capacity }, steps);
    }
}

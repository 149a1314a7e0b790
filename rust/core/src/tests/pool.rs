use super::*;
use crate::Kind;
use crate::backend::delayed::HANDLE_BYTES;
use crate::constants::Constants;
use crate::memory::{SLAB, set_limit};

#[test]
fn neighbours_merge_across_slabs_and_streams_once_their_frees_are_done() {
    let [gpu] = gpus(MAPPED);
    let blocks = gpu.streams.map(|stream| filled(stream, SLAB, 1).unwrap());
    drop(blocks);
    gpu.device.synchronize().unwrap();
    let _whole = allocate(gpu.streams[1], 3 * SLAB).unwrap();
    assert_eq!(gpu.stats().peak_reserved, 3 * SLAB);
}

#[test]
fn separate_allocations_never_merge_even_where_they_touch() {
    let [gpu] = gpus(PLAIN);
    drop([(); 4].map(|()| allocate(gpu.streams[0], SLAB).unwrap()));
    let _larger = allocate(gpu.streams[0], 2 * SLAB).unwrap();
    assert_eq!(gpu.stats().reserved, 6 * SLAB);
}

#[test]
fn a_free_tail_counts_towards_a_larger_block() {
    let [gpu] = gpus(MAPPED);
    let _blocks = [MIB, 2 * SLAB - MIB].map(|bytes| allocate(gpu.streams[0], bytes).unwrap());
    assert_eq!(gpu.stats().reserved, 2 * SLAB);
}

#[test]
fn idle_slabs_between_live_blocks_make_way_for_a_block_that_fits_none_of_them() {
    for options in [MAPPED, PLAIN] {
        let [gpu] = gpus(Options { capacity: 6 * SLAB, ..options });
        let blocks = (0..6).map(|_| filled(gpu.streams[1], SLAB, 1).unwrap());
        let _every_other: Vec<_> = blocks.collect::<Vec<_>>().into_iter().step_by(2).collect();
        assert_holds(gpu.streams[0], &filled(gpu.streams[0], 3 * SLAB, 2).unwrap(), 2);
    }
}

#[test]
fn moving_idle_pieces_waits_for_nothing_and_leaves_their_pending_work_its_memory() {
    let [gpu] = gpus(MAPPED);
    let stream = gpu.streams[0];
    let (old, kept) = (filled(stream, 3 * SLAB, 1).unwrap(), allocate(stream, SLAB).unwrap());
    // Each question to the backend makes one step of progress, so there must be many steps.
    (0..500).for_each(|_| {
        array::fill(stream.sink(), View::new(&old, 0, (1, 1), (1, 1)).unwrap(), Scalar::Int(1)).unwrap()
    });
    array::copy(
        stream.sink(),
        all(&kept),
        View::new(&old, SLAB, (SLAB, 1), (1, 1)).unwrap(),
        Types::MustMatch,
    )
    .unwrap();
    drop(old);
    let larger = filled(stream, 4 * SLAB, 2).unwrap();
    assert!(gpu.stats().peak_reserved < 7 * SLAB && !stream.is_idle().unwrap());
    assert_holds(stream, &kept, 1);
    assert_holds(stream, &larger, 2);
    drop((kept, larger));
    gpu.device.trim().unwrap();
    assert_eq!(gpu.device.free_memory().unwrap(), MAPPED.capacity);
}

#[test]
fn a_refused_request_keeps_nothing_and_work_goes_on() {
    let [gpu] = gpus(Options { capacity: 4 * SLAB, ..MAPPED });
    let _other_process =
        crate::backend::Backend::slabs(gpu.backend, Space::Device).acquire(None, SLAB).unwrap();
    let error = allocate(gpu.streams[0], 4 * SLAB).err().unwrap();
    assert_eq!((error.kind(), gpu.stats().reserved, gpu.stats().peak_live), (Kind::OutOfMemory, 0, 0));
    assert_holds(gpu.streams[0], &filled(gpu.streams[0], 3 * SLAB, 1).unwrap(), 1);
}

#[test]
fn the_pool_is_trimmed_when_it_starves_blas() {
    // The first leaves no room for the workspace, and the second none for the handle.
    for capacity in [4 * SLAB, 5 * SLAB + HANDLE_BYTES - 2 * MIB] {
        let [gpu] = gpus(Options { capacity, ..MAPPED });
        drop(filled(gpu.streams[1], 4 * SLAB, 1).unwrap());
        assert_eq!(norm_of_ones(gpu.streams[1], 16).unwrap(), 4.0);
        assert!(gpu.stats().reserved <= SLAB);
    }
}

#[test]
fn workspaces_are_outside_the_limit_and_a_closed_streams_go_back_on_a_trim() {
    let [gpu] = gpus(MAPPED);
    set_limit(gpu.device, 2 * MIB).unwrap();
    let lease = gpu.device.new_stream().unwrap();
    assert_eq!(norm_of_ones(lease.stream(), MIB / 4).unwrap(), 512.0);
    gpu.device.trim().unwrap();
    assert_eq!(gpu.device.memory().overhead(Space::Device), 2 * MIB);
    let stream = lease.stream();
    drop(lease);
    gpu.device.trim().unwrap();
    assert_eq!(gpu.device.free_memory().unwrap(), MAPPED.capacity);
    assert_eq!(norm_of_ones(stream, 9).unwrap(), 3.0);
}

#[test]
fn constants_give_way_when_the_device_is_full() {
    let [gpu] = gpus(Options { capacity: 2 * SLAB, ..MAPPED });
    for bytes in [100, 100_000] {
        Constants::get(gpu.streams[1], &RawMemory::source(&pattern(bytes)), DataType::Uint8).unwrap();
    }
    assert_eq!(gpu.device.constants().stats().entries, 2);
    let _everything = allocate(gpu.streams[0], 2 * SLAB).unwrap();
    assert_eq!(gpu.device.constants().stats().entries, 0);
}

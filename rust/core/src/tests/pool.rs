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
    assert!(gpu.stats().reserved > 4 * SLAB, "it took a slab of its own");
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
    backlog(stream);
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

#[test]
fn slabs_that_were_outgrown_go_back_where_they_cannot_be_moved() {
    let [gpu] = gpus(PLAIN);
    for space in [Space::Device, Space::Pinned] {
        (32..120).for_each(|size| {
            drop(Buffer::allocate(gpu.streams[0], space, DataType::Uint8, size * MIB).unwrap())
        });
        let stats = gpu.device.memory().stats(space);
        assert!(stats.peak_reserved <= stats.peak_live * 115 / 100 + SLAB, "{stats:?}");
    }
}

#[test]
fn small_survivors_cannot_use_up_the_address_space() {
    let [gpu] = gpus(Options { capacity: 4096 * MIB, ..MAPPED });
    let mut survivors = Vec::new();
    // No temporary fits a hole that an earlier one left, and together they are twice as long as a window.
    for round in 0..20 {
        let _temporary = allocate(gpu.streams[0], (700 + 40 * round) * MIB).unwrap();
        survivors.extend((0..2).map(|_| allocate(gpu.streams[0], MIB).unwrap()));
    }
    assert_eq!(gpu.stats().live, 40 * MIB);
}

#[test]
fn a_limit_that_was_lowered_below_the_open_arrays_holds_once_they_are_closed() {
    let [gpu] = gpus(MAPPED);
    let open = [(); 2].map(|()| allocate(gpu.streams[0], 50 * MIB).unwrap());
    set_limit(gpu.device, 10 * MIB).unwrap();
    drop(open);
    assert_eq!(allocate(gpu.streams[0], 50 * MIB).err().unwrap().kind(), Kind::OutOfMemory);
    let _small = allocate(gpu.streams[0], MIB).unwrap();
    assert!(gpu.stats().reserved <= 10 * MIB);
}

#[test]
fn threads_whose_arrays_always_fit_the_limit_never_run_out() {
    let [gpu] = gpus(MAPPED);
    set_limit(gpu.device, 3 * 4096).unwrap();
    std::thread::scope(|scope| {
        for stream in gpu.streams {
            scope.spawn(move || {
                (0..200_000).for_each(|round| drop(allocate(stream, 1 + round * 613 % 4096).unwrap()))
            });
        }
    });
    assert!(gpu.stats().peak_live <= 3 * 4096);
}

#[test]
fn an_allocation_that_waits_for_pending_frees_holds_up_no_other() {
    let [Gpu { device, streams: [slow, waiting, other], .. }] = gpus(MAPPED);
    set_limit(device, 64 * MIB).unwrap();
    let backlog = backlog(slow);
    drop(filled(slow, 30 * MIB, 1).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| allocate(waiting, 50 * MIB).map(drop).unwrap());
        std::thread::sleep(std::time::Duration::from_millis(30));
        allocate(other, 4096).unwrap();
        assert!(!backlog.is_done().unwrap());
        slow.synchronize().unwrap();
    });
}

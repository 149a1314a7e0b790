use super::*;
use crate::stream::Event;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

#[test]
fn a_read_on_another_stream_follows_the_write() {
    let [Gpu { streams: [a, b, _], .. }] = gpus(MAPPED);
    assert_holds(b, &filled(a, 100, 7).unwrap(), 7);
}

#[test]
fn a_write_follows_the_reads_of_every_other_stream() {
    let [Gpu { streams: [a, b, c], .. }] = gpus(MAPPED);
    let source = filled(a, 100, 1).unwrap();
    let copies = [b, c].map(|stream| {
        let target = allocate(stream, 100).unwrap();
        copy(stream, &target, &source).map(|()| target).unwrap()
    });
    fill(a, &source, 2).unwrap();
    assert_holds(a, &source, 2);
    copies.iter().for_each(|target| assert_holds(a, target, 1));
}

#[test]
fn one_stream_uses_no_events() {
    let [Gpu { backend, streams: [a, ..], .. }] = gpus(MAPPED);
    for value in 0..50 {
        let (source, target) = (filled(a, 5000, value).unwrap(), allocate(a, 5000).unwrap());
        copy(a, &target, &source).unwrap();
    }
    assert_eq!(backend.event_calls.load(SeqCst), 0);
}

#[test]
fn readers_wait_once_and_never_for_each_other() {
    let [Gpu { backend, streams, .. }] = gpus(MAPPED);
    let weights = filled(streams[0], 100, 3).unwrap();
    let outputs = streams.map(|stream| allocate(stream, 100).unwrap());
    let round = || (0..3).for_each(|index| copy(streams[index], &outputs[index], &weights).unwrap());
    round();
    let after_first_use = backend.event_calls.load(SeqCst);
    (0..20).for_each(|_| round());
    assert_eq!(backend.event_calls.load(SeqCst), after_first_use);
}

#[test]
fn memory_freed_under_another_streams_work_is_not_handed_out_early() {
    for options in [MAPPED, PLAIN] {
        let [Gpu { device, streams: [a, b, _], .. }] = gpus(options);
        crate::memory::set_limit(device, 4 * MIB).unwrap();
        let old = filled(a, 4 * MIB, 1).unwrap();
        (0..10).for_each(|_| fill(a, &old, 1).unwrap());
        drop(old);
        let new = filled(b, 4 * MIB, 7).unwrap();
        b.synchronize().unwrap();
        a.synchronize().unwrap();
        assert_holds(b, &new, 7);
    }
}

#[test]
fn a_block_reused_on_one_stream_and_first_written_on_another_waits_for_its_old_work() {
    let [Gpu { streams: [a, b, _], .. }] = gpus(MAPPED);
    let address = filled(a, 512, 1).unwrap().address();
    let new = allocate(a, 512).unwrap();
    assert_eq!(new.address(), address);
    fill(b, &new, 7).unwrap();
    b.synchronize().unwrap();
    a.synchronize().unwrap();
    assert_holds(b, &new, 7);
}

#[test]
fn an_event_holds_a_stream_of_another_device() {
    let [first, second] = gpus(MAPPED);
    let _work = filled(first.streams[0], 100, 1).unwrap();
    let event = Event::record(first.streams[0]).unwrap();
    event.hold(second.streams[0]).unwrap();
    second.streams[0].synchronize().unwrap();
    assert!(event.is_done().unwrap());
}

#[test]
fn threads_that_cross_their_streams_neither_deadlock_nor_tear_a_buffer() {
    let [Gpu { streams, .. }] = gpus(MAPPED);
    let buffers = [1, 2].map(|value| filled(streams[0], 64, value).unwrap());
    std::thread::scope(|scope| {
        for (index, stream) in streams.into_iter().enumerate() {
            let (to, from) = (&buffers[index % 2], &buffers[1 - index % 2]);
            scope.spawn(move || (0..2000).for_each(|_| copy(stream, to, from).unwrap()));
        }
    });
    let value = read(streams[1], &buffers[0]).unwrap()[0];
    buffers.iter().for_each(|buffer| assert_holds(streams[2], buffer, value));
}

#[test]
fn a_deleter_runs_after_the_work_on_its_memory() {
    static SAW_THE_WRITE: AtomicBool = AtomicBool::new(false);
    let [Gpu { streams: [a, b, _], .. }] = gpus(MAPPED);
    let address = Box::into_raw(Box::new(0u8)) as u64;
    // SAFETY: the box is the wrapped memory, and the deleter is its last user.
    let wrapped = unsafe {
        let delete = move || SAW_THE_WRITE.store(*Box::from_raw(address as *mut u8) == 9, SeqCst);
        Buffer::wrap(a, address, DataType::Uint8, 1, Some(Box::new(delete))).unwrap()
    };
    fill(b, &wrapped, 9).unwrap();
    drop(wrapped);
    assert!(SAW_THE_WRITE.load(SeqCst));
}

#[test]
fn closed_streams_do_not_pile_up_even_if_they_are_never_idle() {
    let [Gpu { device, .. }] = gpus(MAPPED);
    let ids: std::collections::HashSet<_> = (0..300)
        .map(|_| {
            let lease = device.new_stream().unwrap();
            let buffer = allocate(lease.stream(), 1).unwrap();
            (0..40).for_each(|_| fill(lease.stream(), &buffer, 1).unwrap());
            lease.stream().id()
        })
        .collect();
    assert!(ids.len() <= 16, "{} streams", ids.len());
}

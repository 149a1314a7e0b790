use super::*;
use crate::backend::cpu::Cpu;
use crate::memory::STAGING_LIMIT;
use crate::transfer::{Direction, Span};

fn uploaded(stream: &'static Stream, bytes: &[u8]) -> Arc<Buffer> {
    let buffer = allocate(stream, bytes.len() as u64).unwrap();
    transfer::upload(stream, Slice::whole(&buffer), &RawMemory::source(bytes)).unwrap();
    buffer
}

#[test]
fn every_route_keeps_every_byte_although_the_source_is_gone() {
    let [Gpu { streams: [a, b, _], .. }] = gpus(MAPPED);
    for bytes in [0, 1, 16_384, 16_385, MIB / 2, MIB / 2 + 1, 5 * MIB + 3, 32 * MIB, 70 * MIB + 5] {
        let buffer = uploaded(a, &pattern(bytes));
        assert!(read(b, &buffer).unwrap() == pattern(bytes), "{bytes} bytes");
    }
}

#[test]
fn staging_stays_within_its_limit_however_much_is_queued_and_by_however_many() {
    let [gpu] = gpus(MAPPED);
    let bytes = pattern(40 * MIB);
    std::thread::scope(|scope| {
        for thread in 0..7 {
            let (stream, bytes) =
                (gpu.streams[thread % 3], &bytes[thread..][..[39, 30, 1][thread % 3] << 20]);
            scope.spawn(move || {
                let buffers = [(); 3].map(|()| uploaded(stream, bytes));
                assert!(buffers.iter().all(|buffer| read(stream, buffer).unwrap() == bytes));
            });
        }
    });
    assert!(gpu.device.memory().overhead(Space::Pinned) <= STAGING_LIMIT);
}

#[test]
fn a_loop_of_uploads_and_a_wait_keeps_to_the_staging_that_the_cache_holds() {
    let [Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
    let (array, mut places) = (allocate(stream, MIB / 4).unwrap(), std::collections::HashSet::new());
    for _ in 0..100 {
        for _ in 0..3 {
            let stage = transfer::Stage::take(stream, MIB / 4, MIB / 4).unwrap();
            stage.queue_copy(stream, Direction::Read, Slice::whole(&array), 0, 0, MIB / 4).unwrap();
            places.insert(stage.address());
        }
        stream.synchronize().unwrap();
    }
    assert!(places.len() <= 4, "{} places", places.len());
}

#[test]
fn a_stalled_streams_uploads_leave_staging_for_the_others() {
    let [Gpu { streams: [stalled, other, _], .. }] = gpus(MAPPED);
    let backlog = backlog(stalled);
    let _queued = [(); 3].map(|()| uploaded(stalled, &pattern(32 * MIB)));
    assert!(read(other, &uploaded(other, &pattern(3 * MIB))).unwrap() == pattern(3 * MIB));
    assert!(!backlog.is_done().unwrap());
}

#[test]
fn a_strided_range_of_the_host_goes_in_and_out_and_its_gaps_are_left_alone() {
    let [Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
    for (run, count) in [(3, 5), (1000, 3000), (700_001, 4)] {
        let span = Span { offset: 7, run, pitch: run + 11, count };
        let source = pattern(span.offset + span.pitch * count);
        let (buffer, mut target) = (allocate(stream, span.bytes()).unwrap(), vec![0; source.len()]);
        transfer::transfer(stream, Slice::whole(&buffer), Direction::Read, &RawMemory::source(&source), span)
            .unwrap();
        transfer::transfer(
            stream,
            Slice::whole(&buffer),
            Direction::Write,
            &RawMemory::target(&mut target),
            span,
        )
        .unwrap();
        let inside = |index: u64| index >= span.offset && (index - span.offset) % span.pitch < run;
        assert!(
            (0..source.len())
                .all(|index| target[index] == if inside(index as u64) { source[index] } else { 0 })
        );
    }
}

#[test]
fn arrays_cross_between_gpus_with_or_without_peer_access_and_to_and_from_the_cpu() {
    for options in [MAPPED, PLAIN] {
        let [first, second] = gpus(options);
        let cpu = Device::open("cpu".into(), Box::leak(Box::new(Cpu::new()))).default_stream().unwrap();
        let bytes = pattern(9 * MIB + 1);
        let mut buffer = uploaded(first.streams[1], &bytes);
        for stream in [second.streams[2], cpu, first.streams[0], second.streams[0]] {
            let next = allocate(stream, buffer.bytes()).unwrap();
            copy(stream, &next, &buffer).unwrap();
            buffer = next;
        }
        assert!(read(second.streams[1], &buffer).unwrap() == bytes);
    }
}

#[test]
fn a_strided_cast_between_two_gpus_touches_only_its_view() {
    let [first, second] = gpus(PLAIN);
    let source = uploaded(first.streams[0], &[1, 2, 3, 0, 4, 5, 6, 0]);
    let target = Buffer::allocate(second.streams[1], Space::Device, DataType::Int16, 9).unwrap();
    fill(second.streams[2], &target, 9).unwrap();
    let (to, from) =
        (View::new(&target, 0, (2, 1), (3, 3)).unwrap(), View::new(&source, 0, (2, 4), (3, 1)).unwrap());
    array::copy(second.streams[1].sink(), to, from, Types::Cast).unwrap();
    let expected = [1i16, 4, 9, 2, 5, 9, 3, 6, 9].map(i16::to_le_bytes).concat();
    assert_eq!(read(second.streams[0], &target).unwrap(), expected);
}

#[test]
fn a_copy_of_a_pinned_buffer_does_not_wait() {
    let [Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
    let pinned = Buffer::allocate(stream, Space::Pinned, DataType::Uint8, 2 * MIB).unwrap();
    let array = filled(stream, 2 * MIB, 5).unwrap();
    let before = stream.completed();
    copy(stream, &pinned, &array).unwrap();
    assert_eq!(stream.completed(), before);
    assert_holds(stream, &pinned, 5);
}

#[test]
fn one_call_cannot_mix_two_devices() {
    let [first, second] = gpus(MAPPED);
    let [x, y] = [first, second]
        .map(|gpu| Buffer::allocate(gpu.streams[0], Space::Device, DataType::Float32, 4).unwrap());
    let error = crate::blas::run(
        first.streams[0].sink(),
        crate::blas::Kind::Axpy,
        crate::blas::NONE,
        &[&Operand::Device(all(&y)), &Operand::Device(all(&x))],
    )
    .unwrap_err();
    assert_eq!(error.to_string(), "x is on gpu:1, but the call is for gpu:0");
}

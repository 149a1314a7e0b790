//! Streams and events.

use ferrule_core::device::Device;
use ferrule_core::handle::{self, Resource};
use ferrule_core::stream::{Event, Stream};

natives! {
    fn defaultStream(device: &'static Device) -> u64 {
        Ok(device.default_stream()?.id() as u64)
    }

    fn newStream(device: &'static Device) -> Vec<u64> {
        let lease = device.new_stream()?;
        Ok(vec![lease.stream().id() as u64, handle::open(Resource::of(lease))?])
    }

    fn synchronize(stream: &'static Stream) -> () {
        stream.synchronize()?;
        stream.device().memory().destroy_retired()
    }

    fn isIdle(stream: &'static Stream) -> bool {
        stream.is_idle()
    }

    fn rawStream(stream: &'static Stream) -> u64 {
        stream.raw()
    }

    fn record(stream: &'static Stream) -> Resource {
        Event::record(stream).map(Resource::of)
    }

    fn waitFor(stream: &'static Stream, event: &Event) -> () {
        event.hold(stream)
    }

    fn isDone(event: &Event) -> bool {
        event.is_done()
    }

    fn synchronizeEvent(event: &Event) -> () {
        event.wait()
    }

    fn elapsedSince(end: &Event, start: &Event) -> i64 {
        end.nanos_since(start)
    }
}

//! Graphs. A recorder's handle stands in for a stream while it records.

use crate::arguments::Bits;
use ferrule_core::graph::{Graph, Recorder};
use ferrule_core::handle::{self, Resource};
use ferrule_core::stream::{Sink, Stream};

natives! {
    fn startRecording(stream: &'static Stream) -> Resource {
        Recorder::new(stream).map(Resource::of)
    }

    fn recordGraph(recorder: Bits) -> Resource {
        handle::hold(recorder.0, "recording")?.get::<Recorder>()?.finish().map(Resource::of)
    }

    fn replay(sink: Sink<'_>, graph: &Graph) -> () {
        graph.replay(sink)
    }
}

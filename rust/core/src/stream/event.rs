//! Events as users see them.

use super::Stream;
use crate::Result;
use crate::backend::{EventPurpose, Signal};

/// A fixed point in a stream: all that was queued when it was made.
pub struct Event {
    stream: &'static Stream,
    signal: Box<dyn Signal>,
}

impl Event {
    /// Marks the present end of `stream`.
    pub fn record(stream: &'static Stream) -> Result<Self> {
        let device = stream.device;
        let signal = device.with_relief(|| device.backend().new_event(EventPurpose::Timing))?;
        stream.record(&*signal)?;
        Ok(Self { stream, signal })
    }

    /// Whether the stream has got here.
    pub fn is_done(&self) -> Result<bool> {
        self.stream.device.checked(|| self.signal.is_done())
    }

    /// Sleeps until the stream has got here.
    pub fn wait(&self) -> Result<()> {
        self.stream.device.checked(|| self.signal.wait())
    }

    /// Holds later work on `stream` until this event is done.
    pub fn hold(&self, stream: &Stream) -> Result<()> {
        if self.stream.device.is_gpu() && stream.device.is_gpu() {
            stream.device.checked(|| stream.queue.wait(&*self.signal))
        } else {
            self.wait()
        }
    }

    /// The time from `start` to this event, in nanoseconds. It waits for both.
    pub fn nanos_since(&self, start: &Self) -> Result<i64> {
        let (device, other) = (self.stream.device, start.stream.device);
        ensure!(device == other, Argument, "the events are on two devices, {other} and {device}");
        start.wait()?;
        self.wait()?;
        device.checked(|| self.signal.nanos_since(&*start.signal))
    }
}

//! Where a call's work goes: into a stream, or into a graph that is being recorded.

use super::{Stream, Use};
use crate::Result;
use crate::backend::Op;
use crate::blas::Precision;
use crate::device::Device;
use crate::graph::Recorder;

/// A stream, or a recorder and the stream that does whatever must happen now.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    stream: &'static Stream,
    recorder: Option<&'a Recorder>,
    precision: Precision,
}

impl Stream {
    /// This stream as the place for a call's work.
    pub fn sink(&'static self) -> Sink<'static> {
        Sink { stream: self, recorder: None, precision: Precision::Split }
    }
}

impl Recorder {
    /// This recorder as the place for a call's work.
    pub fn sink(&self) -> Sink<'_> {
        Sink { stream: self.stream(), recorder: Some(self), precision: Precision::Split }
    }
}

impl Sink<'_> {
    /// The stream for allocations and constants, which happen once, recorded or not.
    pub fn stream(self) -> &'static Stream {
        self.stream
    }

    /// The same place, for FP32 products of that precision.
    #[inline(always)]
    pub fn with(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    pub(crate) fn precision(self) -> Precision {
        self.precision
    }

    /// The stream, for a call that needs the host while its work runs.
    pub fn live(self) -> Result<&'static Stream> {
        ensure!(
            self.recorder.is_none(),
            State,
            "a graph cannot record a call that waits, reads the heap or returns a value"
        );
        Ok(self.stream)
    }

    /// The stream, if it does its work at once on the calling thread.
    #[inline(always)]
    pub(crate) fn immediate(self) -> Option<&'static Stream> {
        (self.recorder.is_none() && !self.device().is_gpu()).then_some(self.stream)
    }

    pub(crate) fn device(self) -> &'static Device {
        self.stream.device()
    }

    /// # Safety
    /// As for [`Stream::submit`].
    #[inline]
    pub(crate) unsafe fn submit(self, uses: &[Use<'_>], ops: &[Op]) -> Result<()> {
        match self.recorder {
            // SAFETY: the caller's promise.
            None => unsafe { self.stream.submit(uses, ops) },
            // SAFETY: as above.
            Some(recorder) => unsafe { recorder.note(uses, ops) },
        }
    }

    pub(crate) fn is_recording(self) -> bool {
        self.recorder.is_some()
    }
}

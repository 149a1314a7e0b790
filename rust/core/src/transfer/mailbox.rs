//! One word that a kernel sends to the host, which sees it sooner than it could learn that the kernel has ended.

use super::Stage;
use crate::Result;
use crate::backend::EventPurpose;
use crate::stream::{Stream, Use};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

/// A signalling NaN both as a whole and in its low half, so no arithmetic gives it. If anything does, it only waits.
const EMPTY: u64 = 0x7ff5_a5a5_7fa5_a5a5;
/// Waking takes up to 100 us, which is little beside this.
const POLLING: Duration = Duration::from_millis(2);

/// Its one writer must store four or eight bytes at once.
pub struct Mailbox {
    stream: &'static Stream,
    stage: Stage,
}

impl Mailbox {
    pub fn new(stream: &'static Stream) -> Result<Self> {
        let mailbox = Self { stream, stage: Stage::take(stream, 8, 8)? };
        mailbox.word().store(EMPTY, Release);
        Ok(mailbox)
    }

    pub fn address(&self) -> u64 {
        self.stage.address()
    }

    pub fn write(&self) -> Use<'_> {
        self.stage.write()
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: the stage is aligned host memory, which lives as long as this.
        unsafe { AtomicU64::from_ptr(self.address() as *mut u64) }
    }

    /// The word, once the writer is queued. It polls, and then sleeps until the stream is done or fails.
    pub fn receive(&self) -> Result<u64> {
        let (start, device) = (Instant::now(), self.stream.device());
        while self.word().load(Acquire) == EMPTY {
            if start.elapsed() > POLLING {
                let event = device.checked(|| device.backend().new_event(EventPurpose::Timing))?;
                self.stream.record(&*event)?;
                device.checked(|| event.wait())?;
                break;
            }
            std::hint::spin_loop();
        }
        Ok(self.word().load(Acquire))
    }

    /// As `receive`, for a word that is the last that its writer does. All earlier work is then known to be done.
    pub fn receive_last(self) -> Result<u64> {
        self.receive().inspect(|_| self.write().buffer.usage().note_written())
    }
}

//! Pinned memory that a transfer borrows.

use super::Direction;
use crate::array::Slice;
use crate::backend::Op;
use crate::element::DataType;
use crate::error::ran_out;
use crate::memory::{Buffer, Pool, Ready, Space};
use crate::stream::{Stream, Use};
use crate::{Arc, Result};
use std::time::Duration;

/// Pinned bytes that the host may use at once. The pool takes them back when their queued copies are done.
pub struct Stage(Arc<Buffer>);

impl Stage {
    /// Takes `wish` bytes, or a half, a quarter and so on down to `need`. If there are none, it waits for its own
    /// stream and for other streams' copies that are under way, but never for another stream's backlog.
    #[inline]
    pub fn take(stream: &'static Stream, wish: u64, need: u64) -> Result<Self> {
        let memory = stream.device().memory();
        let mut taken = Self::take_from(&memory.staging, stream, wish, need);
        while ran_out(&taken) {
            stream.synchronize()?;
            taken = Self::take_from(&memory.staging, stream, wish, need);
            if ran_out(&taken) {
                taken = Self::take_from(&memory.spare_staging, stream, wish, need);
            }
            if !ran_out(&taken) || memory.overhead(Space::Pinned) == 0 {
                break;
            }
            std::thread::sleep(Duration::from_micros(100));
        }
        taken
    }

    fn take_from(pool: &'static Pool, stream: &'static Stream, bytes: u64, need: u64) -> Result<Self> {
        let taken =
            stream.device().checked(|| Buffer::take(pool, stream, Ready::NowOrNever, DataType::Uint8, bytes));
        if bytes > need && ran_out(&taken) {
            return Self::take_from(pool, stream, need.max(bytes / 2), need);
        }
        taken.map(|buffer| Self(Arc::new(buffer)))
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    pub fn write(&self) -> Use<'_> {
        Use::write(&self.0)
    }

    /// Queues a copy between `offset` of the array and `at` of the stage. The direction is the stage's.
    pub fn queue_copy(
        &self,
        stream: &'static Stream,
        direction: Direction,
        array: Slice<'_>,
        offset: u64,
        at: u64,
        bytes: u64,
    ) -> Result<()> {
        assert!(offset + bytes <= array.bytes() && at + bytes <= self.bytes());
        let (far, near) = ((array.buffer(), array.address() + offset), (&self.0, self.address() + at));
        let (to, from) = if direction == Direction::Read { (far, near) } else { (near, far) };
        // SAFETY: both ranges were just checked.
        unsafe {
            stream
                .submit(&[Use::read(from.0), Use::write(to.0)], &[Op::Copy { to: to.1, from: from.1, bytes }])
        }
    }
}

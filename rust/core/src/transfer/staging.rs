//! Pinned memory that a transfer borrows.

use super::Direction;
use crate::array::Slice;
use crate::backend::Op;
use crate::element::DataType;
use crate::error::ran_out;
use crate::memory::{Buffer, Space};
use crate::stream::{Stream, Use};
use crate::{Arc, Result};
use std::time::Duration;

/// Pinned bytes that the host may use at once. The pool takes them back when their queued copies are done.
pub struct Stage(Arc<Buffer>);

impl Stage {
    /// Takes `wish` bytes, or a half, a quarter and so on down to `need`, waiting for other transfers if it must.
    pub fn take(stream: &'static Stream, wish: u64, need: u64) -> Result<Self> {
        let (device, mut bytes) = (stream.device(), wish);
        let pool = &device.memory().staging;
        loop {
            let taken = device.checked(|| Buffer::take(pool, stream, Space::Pinned, DataType::Uint8, bytes));
            if !ran_out(&taken) || (bytes == need && pool.reserved() == 0) {
                return taken.map(|buffer| Self(Arc::new(buffer)));
            } else if bytes == need {
                std::thread::sleep(Duration::from_micros(100));
            }
            bytes = need.max(bytes / 2);
        }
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

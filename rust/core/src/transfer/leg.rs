//! The arrays of one transfer, and the pieces that threads cut them into.

use super::host::HostEnd;
use super::{Direction, HostMemory, Span};
use crate::Result;
use crate::array::Slice;
use crate::stream::Stream;
use smallvec::SmallVec;

/// An array and the host memory that it is copied from or to, checked against each other.
pub(super) struct Leg<'a> {
    pub array: Slice<'a>,
    pub host: HostEnd<'a>,
}

impl<'a> Leg<'a> {
    #[inline]
    pub fn new(
        stream: &'static Stream,
        array: Slice<'a>,
        direction: Direction,
        memory: &'a dyn HostMemory,
        span: Span,
    ) -> Result<Self> {
        let (view, bytes) = (array.view(), array.bytes());
        view.buffer.check_on(stream, "the array")?;
        if direction == Direction::Read {
            view.check_writable("the array")?;
        }
        let host = HostEnd::new(memory, span, direction, view.dtype(), array.length())?;
        stream.device().check_health()?;
        if bytes > 0 && array.buffer().is_on_host() {
            let meets =
                |start: u64| start < array.address() + bytes && array.address() < start + memory.bytes();
            ensure!(!memory.address().is_some_and(meets), Argument, "the buffer overlaps the array");
        }
        Ok(Self { array, host })
    }
}

/// Legs cut into pieces, which are numbered through them all. Only a leg's last piece is smaller than `size`.
pub(super) struct Pieces<'a> {
    legs: &'a [Leg<'a>],
    pub size: u64,
    /// The number of each leg's first piece, and then the count.
    firsts: SmallVec<[usize; 2]>,
}

impl<'a> Pieces<'a> {
    pub fn new(legs: &'a [Leg<'a>], size: u64) -> Self {
        let mut firsts = SmallVec::from_elem(0, legs.len() + 1);
        for (index, leg) in legs.iter().enumerate() {
            firsts[index + 1] = firsts[index] + leg.array.bytes().div_ceil(size) as usize;
        }
        Self { legs, size, firsts }
    }

    pub fn count(&self) -> usize {
        self.firsts[self.legs.len()]
    }

    /// A piece's leg, its offset in that leg's array, and its size.
    pub fn get(&self, index: usize) -> (&'a Leg<'a>, u64, u64) {
        let place = self.firsts.partition_point(|&first| first <= index) - 1;
        let (leg, offset) = (&self.legs[place], (index - self.firsts[place]) as u64 * self.size);
        (leg, offset, self.size.min(leg.array.bytes() - offset))
    }
}

//! Copies between two devices.

use super::{Direction, RawMemory, Stage, download, upload};
use crate::Result;
use crate::array::Slice;
use crate::backend::Op;
use crate::stream::Stream;

const PIECE: u64 = 4 << 20;

/// Copies the bytes of one slice to another of the same size on another device. Each comes with a stream there.
pub fn between(
    (to_stream, to): (&'static Stream, Slice<'_>),
    (from_stream, from): (&'static Stream, Slice<'_>),
) -> Result<()> {
    let (target, source, bytes) = (to_stream.device(), from_stream.device(), to.bytes());
    if from.buffer().is_on_host() {
        from.buffer().usage().wait(false)?;
        // SAFETY: the slice is host memory, and is borrowed for the call.
        return upload(to_stream, to, &unsafe { RawMemory::at(from.address(), bytes) });
    } else if to.buffer().is_on_host() {
        to.buffer().wait()?;
        // SAFETY: as above.
        return download(from_stream, from, &unsafe { RawMemory::at(to.address(), bytes) });
    } else if source.checked(|| source.backend().admit(target.backend()))? {
        let op = Op::Copy { to: to.address(), from: from.address(), bytes };
        // SAFETY: the op covers the two slices.
        return unsafe { to_stream.submit(&[from.view().read(), to.view().write()], &[op]) };
    }
    // Each piece has a stage of its own, so the two buses overlap. The stream rule orders a piece's two copies.
    (0..bytes).step_by(PIECE as usize).try_for_each(|offset| {
        let bytes = PIECE.min(bytes - offset);
        let stage = Stage::take(from_stream, bytes, bytes)?;
        stage.queue_copy(from_stream, Direction::Write, from, offset, 0, bytes)?;
        stage.queue_copy(to_stream, Direction::Read, to, offset, 0, bytes)
    })
}

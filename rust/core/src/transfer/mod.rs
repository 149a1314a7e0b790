//! Copies between arrays and host memory, and between devices.

mod cache;
mod host;
mod mailbox;
mod peer;
mod ring;
mod staging;

use crate::array::Slice;
use crate::stream::Stream;
use crate::{Result, crew};
use host::HostEnd;
pub use host::{Direction, HostMemory, RawMemory, Span};
pub(crate) use mailbox::Mailbox;
use parking_lot::Mutex;
pub(crate) use peer::between;
pub(crate) use ring::Signals;
pub(crate) use staging::Stage;
use std::mem::MaybeUninit;

/// Uploads up to this size, which is on the stack, travel inside the driver's command queue, and need no staging.
const INLINE: usize = 16 << 10;
/// Transfers up to this size go in one piece on the calling thread.
const ONE_PIECE: u64 = 512 << 10;
/// More threads than this copy no faster than the bus.
const MAX_THREADS: usize = 12;

/// Queues a copy of `from` into an array. `from` has been read when this returns.
pub fn upload(stream: &'static Stream, to: Slice<'_>, from: &dyn HostMemory) -> Result<()> {
    transfer(stream, to, Direction::Read, from, Span::contiguous(0, from.bytes()))
}

/// Copies an array into `to`, after the work that writes the array.
pub fn download(stream: &'static Stream, from: Slice<'_>, to: &dyn HostMemory) -> Result<()> {
    transfer(stream, from, Direction::Write, to, Span::contiguous(0, to.bytes()))
}

/// Copies between an array and a span, which is inside `memory`.
pub(crate) fn transfer(
    stream: &'static Stream,
    array: Slice<'_>,
    direction: Direction,
    memory: &dyn HostMemory,
    span: Span,
) -> Result<()> {
    let (view, bytes, uploading) = (array.view(), array.bytes(), direction == Direction::Read);
    view.buffer.check_on(stream, "the array")?;
    if uploading {
        view.check_writable("the array")?;
    }
    let host = &HostEnd::new(memory, span, direction, view.dtype(), array.length())?;
    stream.device().check_health()?;
    if bytes == 0 {
        Ok(())
    } else if array.buffer().is_on_host() {
        let meets = |start: u64| start < array.address() + bytes && array.address() < start + memory.bytes();
        ensure!(!memory.address().is_some_and(meets), Argument, "the buffer overlaps the array");
        array.buffer().usage().wait(uploading)?;
        with_helpers(host, bytes, |threads| in_place(array, host, threads))
    } else if uploading && bytes <= INLINE as u64 {
        upload_inline(stream, array, host)
    } else if bytes <= ONE_PIECE {
        in_one_piece(stream, array, host)
    } else {
        with_helpers(host, bytes, |threads| ring::transfer(stream, array, host, threads))
    }
}

/// Runs `attempt` with a number of threads that suits the size, and again alone if that fails: the host memory
/// may be for the calling thread only, and that is where its errors belong.
fn with_helpers(host: &HostEnd<'_>, bytes: u64, attempt: impl Fn(usize) -> Result<()>) -> Result<()> {
    if bytes > ONE_PIECE && crew::size() > 1 && host.memory.share() {
        // Waking a helper costs as much as copying 100 KiB, so their number grows slowly with the size.
        let threads = (bytes as f64 / f64::from(1 << 18)).sqrt().clamp(2.0, MAX_THREADS as f64) as usize;
        if attempt(threads).is_ok() {
            return Ok(());
        }
    }
    attempt(1)
}

fn in_place(array: Slice<'_>, host: &HostEnd<'_>, threads: usize) -> Result<()> {
    const PIECE: u64 = ONE_PIECE;
    let failure = Mutex::new(Ok(()));
    crew::for_each(threads, array.bytes().div_ceil(PIECE) as usize, |index| {
        let offset = index as u64 * PIECE;
        let bytes = PIECE.min(array.bytes() - offset);
        // SAFETY: the piece is inside the array, which is host memory.
        if let Err(error) = unsafe { host.copy(offset, bytes, array.address() + offset) } {
            *failure.lock() = Err(error);
        }
    });
    failure.into_inner()
}

fn upload_inline(stream: &'static Stream, array: Slice<'_>, host: &HostEnd<'_>) -> Result<()> {
    let mut bytes = MaybeUninit::<[u64; INLINE / 8]>::uninit();
    // SAFETY: the array's bytes fit in the local, and are filled in before they are read.
    unsafe {
        host.copy(0, array.bytes(), bytes.as_mut_ptr() as u64)?;
        let bytes = std::slice::from_raw_parts(bytes.as_ptr().cast(), array.bytes() as usize);
        stream.write(array.buffer(), array.address(), bytes)
    }
}

fn in_one_piece(stream: &'static Stream, array: Slice<'_>, host: &HostEnd<'_>) -> Result<()> {
    let bytes = array.bytes();
    let stage = Stage::take(stream, bytes, bytes)?;
    let queue_copy = || stage.queue_copy(stream, host.direction, array, 0, 0, bytes);
    // SAFETY: the stage is ours and has room, and the host touches it only while no work on it is outstanding.
    unsafe {
        match host.direction {
            Direction::Read => host.copy(0, bytes, stage.address()).and_then(|()| queue_copy()),
            Direction::Write => {
                queue_copy().and_then(|()| host.write_all_after(stream, bytes, stage.address()))
            }
        }
    }
}

//! A large transfer, in pieces through a ring of pinned slots: threads fill or drain some while others are on
//! the bus. Piece `i` uses slot `i % slots`.

use super::{Direction, HostEnd, Stage};
use crate::array::Slice;
use crate::backend::{EventPurpose, Signal};
use crate::device::Device;
use crate::memory::SLAB;
use crate::stream::Stream;
use crate::{Result, crew};
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Small pieces start the bus early, and large ones cost fewer calls.
fn piece_size(bytes: u64) -> u64 {
    (bytes / 32).next_power_of_two().clamp(256 << 10, 1 << 20)
}

/// A device's spare events.
#[derive(Default)]
pub struct Signals(Mutex<Vec<Box<dyn Signal>>>);

impl Signals {
    fn take(&self, device: &Device, count: usize) -> Result<Vec<Box<dyn Signal>>> {
        let mut spare = self.0.lock();
        while spare.len() < count {
            spare.push(device.checked(|| device.backend().new_event(EventPurpose::Ordering))?);
        }
        let rest = spare.len() - count;
        Ok(spare.split_off(rest))
    }
}

struct Ring<'a> {
    stream: &'static Stream,
    array: Slice<'a>,
    host: &'a HostEnd<'a>,
    stage: Stage,
    piece: u64,
    pieces: usize,
    /// For each slot, the last copy that was queued on it.
    copied: Vec<Box<dyn Signal>>,
    /// For each slot, the piece that may take it. An error ends the transfer.
    turns: Mutex<Result<Vec<usize>>>,
    turn_changed: Condvar,
}

pub(super) fn transfer(
    stream: &'static Stream,
    array: Slice<'_>,
    host: &HostEnd<'_>,
    threads: usize,
) -> Result<()> {
    let (device, piece) = (stream.device(), piece_size(array.bytes()));
    let downloading = host.direction == Direction::Write;
    if downloading || array.bytes() > SLAB {
        // This call must outlast the earlier work in any case, so it waits now, holding no staging and no helper.
        array.buffer().usage().wait(!downloading)?;
        stream.synchronize()?;
    }
    let stage = Stage::take(stream, array.bytes().next_multiple_of(piece).min(SLAB), piece)?;
    let slots = (stage.bytes() / piece) as usize;
    let ring = Ring {
        stream,
        array,
        host,
        stage,
        piece,
        pieces: array.bytes().div_ceil(piece) as usize,
        copied: device.signals().take(device, slots)?,
        turns: Mutex::new(Ok(if downloading { vec![usize::MAX; slots] } else { (0..slots).collect() })),
        turn_changed: Condvar::new(),
    };
    let primed = AtomicBool::new(!downloading);
    crew::for_each(threads, ring.pieces, |index| {
        let prime = || (0..slots).try_for_each(|index| ring.fetch(index));
        let start = if primed.swap(true, Relaxed) { Ok(()) } else { prime() };
        let step = || if downloading { ring.drain(index) } else { ring.fill(index) };
        // Other threads wait for this piece, so a panic must end the transfer as an error does.
        if let Err(error) = crate::error::catch_panic(|| start.and_then(|()| step())) {
            *ring.turns.lock() = Err(error);
            ring.turn_changed.notify_all();
        }
    });
    device.signals().0.lock().extend(ring.copied);
    ring.turns.into_inner().map(drop)
}

impl Ring<'_> {
    fn fill(&self, index: usize) -> Result<()> {
        let slots = self.copied.len();
        self.take_turn(index, index >= slots)?;
        self.copy_on_host(index)?;
        self.queue_copy(index, index + slots < self.pieces)?;
        self.pass_turn(index + slots);
        Ok(())
    }

    fn fetch(&self, index: usize) -> Result<()> {
        if index < self.pieces {
            self.queue_copy(index, true)?;
            self.pass_turn(index);
        }
        Ok(())
    }

    fn drain(&self, index: usize) -> Result<()> {
        self.take_turn(index, true)?;
        self.copy_on_host(index)?;
        self.fetch(index + self.copied.len())
    }

    /// The piece's offset in the array, its offset in the stage, and its size.
    fn place(&self, index: usize) -> (u64, u64, u64) {
        let offset = index as u64 * self.piece;
        (offset, (index % self.copied.len()) as u64 * self.piece, self.piece.min(self.array.bytes() - offset))
    }

    fn copy_on_host(&self, index: usize) -> Result<()> {
        let (offset, at, bytes) = self.place(index);
        // SAFETY: it is this piece's turn on the slot, and the slot's last copy is done.
        unsafe {
            if self.host.direction == Direction::Read {
                self.host.read_past_cache(offset, bytes, self.stage.address() + at)
            } else {
                self.host.copy(offset, bytes, self.stage.address() + at)
            }
        }
    }

    fn queue_copy(&self, index: usize, will_be_awaited: bool) -> Result<()> {
        let (offset, at, bytes) = self.place(index);
        self.stage.queue_copy(self.stream, self.host.direction, self.array, offset, at, bytes)?;
        if will_be_awaited { self.stream.record(&*self.copied[index % self.copied.len()]) } else { Ok(()) }
    }

    fn take_turn(&self, index: usize, after_copy: bool) -> Result<()> {
        let slot = index % self.copied.len();
        let mut turns = self.turns.lock();
        self.turn_changed
            .wait_while(&mut turns, |turns| turns.as_ref().is_ok_and(|turns| turns[slot] != index));
        turns.as_ref().map_err(Clone::clone)?;
        drop(turns);
        if after_copy { self.stream.device().checked(|| self.copied[slot].wait()) } else { Ok(()) }
    }

    fn pass_turn(&self, index: usize) {
        if let Ok(turns) = &mut *self.turns.lock() {
            turns[index % self.copied.len()] = index;
        }
        self.turn_changed.notify_all();
    }
}

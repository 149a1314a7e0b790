//! A large transfer, in pieces through a ring of pinned slots: threads fill or drain some while others are on
//! the bus. Piece `i` uses slot `i % slots`.

use super::{Direction, Leg, Pieces, Stage};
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
    pieces: Pieces<'a>,
    stage: Stage,
    /// For each slot, the last copy that was queued on it.
    copied: Vec<Box<dyn Signal>>,
    /// For each slot, the piece that may take it. An error ends the transfer.
    turns: Mutex<Result<Vec<usize>>>,
    turn_changed: Condvar,
}

/// Moves the legs, which have `bytes` in all.
pub(super) fn transfer(stream: &'static Stream, legs: &[Leg<'_>], bytes: u64, threads: usize) -> Result<()> {
    let (device, piece) = (stream.device(), piece_size(bytes));
    let pieces = Pieces::new(legs, piece);
    let (downloading, room) = (legs[0].host.direction == Direction::Write, pieces.count() as u64 * piece);
    if downloading || room > SLAB {
        // This call must outlast the earlier work in any case, so it waits now, holding no staging and no helper.
        legs.iter().try_for_each(|leg| leg.array.buffer().usage().wait(!downloading))?;
        stream.synchronize()?;
    }
    let stage = Stage::take(stream, room.min(SLAB), piece)?;
    let slots = (stage.bytes() / piece) as usize;
    let ring = Ring {
        stream,
        pieces,
        stage,
        copied: device.signals().take(device, slots)?,
        turns: Mutex::new(Ok(if downloading { vec![usize::MAX; slots] } else { (0..slots).collect() })),
        turn_changed: Condvar::new(),
    };
    let primed = AtomicBool::new(!downloading);
    crew::for_each(threads, ring.pieces.count(), |index| {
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
        self.queue_copy(index, index + slots < self.pieces.count())?;
        self.pass_turn(index + slots);
        Ok(())
    }

    fn fetch(&self, index: usize) -> Result<()> {
        if index < self.pieces.count() {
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

    /// The offset of the piece's slot in the stage.
    fn place(&self, index: usize) -> u64 {
        (index % self.copied.len()) as u64 * self.pieces.size
    }

    fn copy_on_host(&self, index: usize) -> Result<()> {
        let (Leg { host, .. }, offset, bytes) = self.pieces.get(index);
        let slot = self.stage.address() + self.place(index);
        // SAFETY: it is this piece's turn on the slot, and the slot's last copy is done.
        unsafe {
            match host.direction {
                Direction::Read => host.read_past_cache(offset, bytes, slot),
                Direction::Write => host.copy(offset, bytes, slot),
            }
        }
    }

    fn queue_copy(&self, index: usize, will_be_awaited: bool) -> Result<()> {
        let (Leg { array, host }, offset, bytes) = self.pieces.get(index);
        self.stage.queue_copy(self.stream, host.direction, *array, offset, self.place(index), bytes)?;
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

//! The slots behind handles. No call takes a lock that other threads use, but once in a batch of slots.
//!
//! A handle is a generation in its high half and a slot's index in its low half. Indices are dense, so a caller
//! can keep its own table by them. A slot's state is its generation, an `OPEN` bit and a count of holds.

use super::Resource;
use crate::Result;
use parking_lot::Mutex;
use std::cell::{RefCell, UnsafeCell};
use std::ops::Deref;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const OPEN: u64 = 1 << 31;
const HOLDS: u64 = OPEN - 1;
const GENERATION: u64 = 1 << 32;
const BATCH: usize = 64;

#[derive(Default)]
#[repr(align(64))]
struct Slot {
    state: AtomicU64,
    resource: UnsafeCell<Option<Resource>>,
}

// SAFETY: the resource is written only by the one thread that has the slot while it is neither open nor held.
unsafe impl Sync for Slot where Resource: Send + Sync {}

static SLOTS: boxcar::Vec<Slot> = boxcar::Vec::new();
static SHARED_SPARES: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// A thread's own vacant slots, which go to the others when it ends.
struct Spares(Vec<u32>);

thread_local! {
    static SPARES: RefCell<Spares> = const { RefCell::new(Spares(Vec::new())) };
}

impl Spares {
    #[inline]
    fn take(&mut self) -> u32 {
        self.0.pop().unwrap_or_else(|| self.refill())
    }

    #[cold]
    fn refill(&mut self) -> u32 {
        let mut shared = SHARED_SPARES.lock();
        let rest = shared.len().saturating_sub(BATCH);
        self.0.extend(shared.drain(rest..));
        self.0.resize_with(BATCH, || SLOTS.push(Slot::default()).try_into().unwrap_or(u32::MAX));
        self.take()
    }

    #[inline]
    fn give(&mut self, index: u32) {
        self.0.push(index);
        if self.0.len() > 2 * BATCH {
            SHARED_SPARES.lock().extend(self.0.drain(..BATCH));
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        SHARED_SPARES.lock().append(&mut self.0);
    }
}

/// Names a resource. The handle is never 0.
#[inline(always)]
pub fn open(resource: Resource) -> Result<u64> {
    let index = SPARES.with_borrow_mut(Spares::take);
    ensure!(index < 1 << 31, OutOfMemory, "too many resources are open");
    let slot = &SLOTS[index as usize];
    // SAFETY: a spare slot belongs to the thread that took it, and is empty.
    unsafe { slot.resource.get().write(Some(resource)) };
    let generation = slot.state.load(Relaxed) + GENERATION;
    slot.state.store(generation | OPEN, Release);
    Ok(generation | u64::from(index))
}

/// Changes the state of the slot that `handle` names, if it is open, and returns the state before.
#[inline(always)]
fn update(handle: u64, change: impl Fn(u64) -> u64) -> Option<(&'static Slot, u64)> {
    let slot = SLOTS.get(handle as u32 as usize)?;
    let open = handle & !(GENERATION - 1) | OPEN;
    let before =
        slot.state.fetch_update(AcqRel, Acquire, |state| (state & !HOLDS == open).then(|| change(state)));
    Some((slot, before.ok()?))
}

/// Ends a handle at once, and drops its resource when nothing holds it. False if it was not open.
#[inline]
pub fn close(handle: u64) -> bool {
    let Some((slot, before)) = update(handle, |state| state & !OPEN) else { return false };
    if before & HOLDS == 0 {
        vacate(slot, handle as u32, before);
    }
    true
}

/// Whether a handle is open at this moment.
pub fn is_open(handle: u64) -> bool {
    update(handle, |state| state).is_some()
}

#[inline(always)]
pub(super) fn hold(handle: u64) -> Option<Held> {
    update(handle, |state| state + 1).map(|(slot, _)| Held { slot, index: handle as u32 })
}

#[inline]
fn vacate(slot: &Slot, index: u32, state: u64) {
    // SAFETY: the slot is closed and this thread ended the last claim on it.
    let resource = unsafe { (*slot.resource.get()).take() };
    // A slot on its last generation is retired, so no handle is ever given out twice.
    if state.checked_add(GENERATION).is_some() {
        SPARES.with_borrow_mut(|spares| spares.give(index));
    }
    match resource {
        // The last reference can be dropped without an atomic write, and this is nearly always the last.
        Some(Resource::Buffer(buffer)) => drop(crate::Arc::try_unique(buffer)),
        other => drop(other),
    }
}

/// A resource that stays alive, even if it is closed, until this is dropped.
pub struct Held {
    slot: &'static Slot,
    index: u32,
}

impl Deref for Held {
    type Target = Resource;

    #[inline]
    fn deref(&self) -> &Resource {
        // SAFETY: nobody writes to a slot that is held.
        unsafe { &*self.slot.resource.get() }.as_ref().expect("a held slot has a resource")
    }
}

impl Drop for Held {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn vacate_late(slot: &Slot, index: u32, state: u64) {
            vacate(slot, index, state);
        }
        let before = self.slot.state.fetch_sub(1, AcqRel);
        if before & (OPEN | HOLDS) == 1 {
            vacate_late(self.slot, self.index, before);
        }
    }
}

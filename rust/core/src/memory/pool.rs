//! The stream-ordered sub-allocator.
//!
//! A freed block may still have work queued on it. It goes to the *lane* of the stream that used it last, where
//! that stream can take it again at once, under a lock of its own. Anyone else gets it from the *shared* set, to
//! which blocks move when their work is done. A block that several streams were using waits in *deferred*.
//!
//! Locks are taken in the order shared, lane, deferred.

use super::Stats;
use super::free_set::{Block, FreeSet};
use super::ledger::{Ledger, Tab};
use super::slabs::{Shortage, Sizes, Slabs};
use crate::backend::SlabSource;
use crate::error::ran_out;
use crate::stream::{Mark, Marks, Stream};
use crate::{QuickLock, Result};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// When a block must be fit to use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ready {
    /// After the work already queued on the requesting stream.
    InStreamOrder,
    /// At once, for the host.
    Now,
}

pub struct Pool {
    alignment: u64,
    /// By stream id.
    lanes: boxcar::Vec<CachePadded<QuickLock<Lane>>>,
    shared: Mutex<Shared>,
    deferred: Mutex<Vec<(Block, Marks)>>,
    ledger: CachePadded<Ledger>,
    limit: AtomicU64,
    /// These three are kept outside the lock so that reading them never waits.
    reserved: AtomicU64,
    peak_reserved: AtomicU64,
    grown: AtomicU64,
}

#[derive(Default)]
struct Lane {
    free: FreeSet,
    /// The stream, once the lane has held a block.
    stream: Option<&'static Stream>,
    tab: Tab,
}

struct Shared {
    free: FreeSet,
    slabs: Slabs,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub stream: &'static Stream,
    pub bytes: u64,
    pub ready: Ready,
    /// Whether it is a user's, which counts as live.
    pub counted: bool,
}

impl Request {
    /// The last tick of the stream that the block may still be in use for.
    #[inline]
    fn by_tick(&self) -> u64 {
        if self.ready == Ready::Now { self.stream.completed() } else { u64::MAX }
    }
}

impl Lane {
    #[inline]
    fn note_taken(&mut self, block: &Block, counted: bool) {
        self.tab.allocations += u64::from(counted);
        self.tab.balance = self.tab.balance.wrapping_add_unsigned(block.bytes);
    }
}

impl Pool {
    pub fn new(source: Box<dyn SlabSource>, sizes: Sizes, limit: u64) -> Self {
        Self {
            alignment: sizes.alignment,
            lanes: boxcar::Vec::new(),
            shared: Mutex::new(Shared { free: FreeSet::default(), slabs: Slabs::new(source, sizes) }),
            deferred: Mutex::default(),
            ledger: CachePadded::default(),
            limit: AtomicU64::new(limit),
            reserved: AtomicU64::new(0),
            peak_reserved: AtomicU64::new(0),
            grown: AtomicU64::new(0),
        }
    }

    /// Takes a block. Its `tick` is the one on the requesting stream after which it may be used.
    #[inline(always)]
    pub fn take(&self, request: Request) -> Result<Block> {
        let mut lane = self.lane(request.stream).lock();
        let charge = if request.counted { request.bytes } else { 0 };
        if lane.tab.credit >= charge
            && let Some(block) = lane.free.take(self.padded(request.bytes), request.by_tick())
        {
            lane.tab.credit -= charge;
            lane.note_taken(&block, request.counted);
            return Ok(block);
        }
        drop(lane);
        self.charge_and_take(request)
    }

    #[inline(never)]
    fn charge_and_take(&self, request: Request) -> Result<Block> {
        let (lane, charge) = (self.lane(request.stream), if request.counted { request.bytes } else { 0 });
        let total = if request.counted {
            self.ledger.charge(charge, self.limit(), || self.call_in_credit())?
        } else {
            0
        };
        let request = Request { bytes: self.padded(request.bytes), ..request };
        let own = lane.lock().free.take(request.bytes, request.by_tick());
        let block = own
            .map_or_else(|| self.take_elsewhere(request), Ok)
            .inspect_err(|_| self.ledger.refund(charge))?;
        self.ledger.confirm(total);
        lane.lock().note_taken(&block, request.counted);
        Ok(block)
    }

    /// Gives back a block that is in use until `marks`, of which there is at least one. It never waits.
    /// `counted` is the size that was asked for, if the request was counted.
    #[inline(always)]
    pub fn give(&self, block: &Block, marks: &[Mark], counted: Option<u64>) {
        let mut pending = marks.iter().filter(|mark| !mark.is_done());
        let last = *pending.next().unwrap_or(&marks[0]);
        let mut lane = self.lane(last.stream).lock();
        lane.tab.credit += counted.unwrap_or(0);
        lane.tab.frees += u64::from(counted.is_some());
        lane.tab.balance = lane.tab.balance.wrapping_sub_unsigned(block.bytes);
        if pending.next().is_some() {
            self.deferred.lock().push((*block, Marks::from_slice(marks)));
        } else {
            lane.stream = Some(last.stream);
            lane.free.give(Block { tick: last.tick, ..*block });
        }
    }

    /// Waits for pending frees and releases every slab that is then idle.
    pub fn trim(&self) -> Result<()> {
        let pending = self.defer_lanes(&self.shared.lock());
        pending.iter().try_for_each(Mark::wait)?;
        let mut shared = self.shared.lock();
        self.collect(&mut shared.free, None)?;
        self.shrink(&mut shared)
    }

    pub fn limit(&self) -> u64 {
        self.limit.load(Relaxed)
    }

    pub fn set_limit(&self, bytes: u64) {
        self.limit.store(bytes, Relaxed);
        self.ledger.refund(self.call_in_credit());
    }

    pub fn reserved(&self) -> u64 {
        self.reserved.load(Relaxed)
    }

    /// The bytes of all the slabs that were ever taken.
    pub fn grown(&self) -> u64 {
        self.grown.load(Relaxed)
    }

    pub fn stats(&self) -> Stats {
        let tabs = self.all_tabs();
        Stats {
            live: self.ledger.live(&tabs),
            peak_live: self.ledger.peak(),
            reserved: self.reserved(),
            peak_reserved: self.peak_reserved.load(Relaxed),
            limit: self.limit(),
            allocations: tabs.allocations,
            frees: tabs.frees,
        }
    }

    fn all_tabs(&self) -> Tab {
        self.lanes.iter().fold(Tab::default(), |sum, (_, lane)| sum.plus(lane.lock().tab))
    }

    fn call_in_credit(&self) -> u64 {
        self.lanes.iter().map(|(_, lane)| std::mem::take(&mut lane.lock().tab.credit)).sum()
    }

    fn padded(&self, bytes: u64) -> u64 {
        (bytes.max(1) + self.alignment - 1) & !(self.alignment - 1)
    }

    #[inline(always)]
    fn lane(&self, stream: &Stream) -> &QuickLock<Lane> {
        self.lanes.get(stream.id()).unwrap_or_else(|| self.add_lanes(stream.id()))
    }

    #[cold]
    fn add_lanes(&self, id: usize) -> &CachePadded<QuickLock<Lane>> {
        loop {
            match self.lanes.get(id) {
                Some(lane) => return lane,
                None => self.lanes.push(CachePadded::default()),
            };
        }
    }

    #[cold]
    fn take_elsewhere(&self, request: Request) -> Result<Block> {
        let shared = &mut *self.shared.lock();
        let result = self.find_or_grow(shared, request);
        if !ran_out(&result) {
            return result;
        }
        // The lock is kept through the wait, so that what comes free goes to this request and not to a later one.
        let pending = self.defer_lanes(shared);
        let mut pause = Duration::from_micros(10);
        loop {
            let settled = pending.iter().all(Mark::is_done);
            self.collect(&mut shared.free, None)?;
            if let Some(block) = shared.free.take(request.bytes, 0) {
                return Ok(block);
            } else if settled {
                break;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(1));
        }
        self.shrink(shared)?;
        let result = self.grow(&mut shared.slabs, &mut shared.free, self.shortage(request));
        if result.is_err() {
            self.shrink(shared)?;
        }
        result
    }

    fn find_or_grow(&self, shared: &mut Shared, request: Request) -> Result<Block> {
        let Request { stream, bytes, ready, .. } = request;
        if let Some(block) = shared.free.take(bytes, 0) {
            return Ok(block);
        }
        self.collect(&mut shared.free, (ready == Ready::InStreamOrder).then_some(stream))?;
        if let Some(block) = shared.free.take(bytes, 0) {
            return Ok(block);
        }
        let shortage = self.shortage(request);
        if ready == Ready::Now {
            return self.grow(&mut shared.slabs, &mut shared.free, shortage);
        }
        // Idle blocks are good for any stream, so they can merge with this one's pending ones.
        let mut lane = self.lane(stream).lock();
        lane.stream = Some(stream);
        shared.free.extract(1, |_| true).into_iter().for_each(|block| lane.free.give(block));
        match lane.free.take(bytes, u64::MAX) {
            Some(block) => Ok(block),
            None => self.grow(&mut shared.slabs, &mut lane.free, shortage),
        }
    }

    /// No lane may be locked.
    fn shortage(&self, Request { stream, bytes, .. }: Request) -> Shortage {
        let in_use = self.all_tabs().balance;
        // The lanes are read one by one while blocks move between them, so the sum can be off.
        Shortage { bytes, stream, in_use: self.reserved().min(in_use.max(0) as u64), limit: self.limit() }
    }

    fn grow(&self, slabs: &mut Slabs, free: &mut FreeSet, shortage: Shortage) -> Result<Block> {
        let bytes = shortage.bytes;
        let grown = slabs.grow(free, shortage);
        self.grown.fetch_add(slabs.reserved() - self.reserved.swap(slabs.reserved(), Relaxed), Relaxed);
        self.peak_reserved.fetch_max(slabs.reserved(), Relaxed);
        grown.map(|()| free.take_new(bytes).expect("the pool grew by enough"))
    }

    fn shrink(&self, shared: &mut Shared) -> Result<()> {
        let result = shared.slabs.shrink(&mut shared.free);
        self.reserved.store(shared.slabs.reserved(), Relaxed);
        result
    }

    /// Moves every block whose work is done to `idle`, but for those in the lane of `except`.
    fn collect(&self, idle: &mut FreeSet, except: Option<&Stream>) -> Result<()> {
        let mut keep = |block| idle.give(Block { tick: 0, ..block });
        for (_, lane) in self.lanes.iter().filter(|(id, _)| except.is_none_or(|stream| stream.id() != *id)) {
            let mut lane = lane.lock();
            if let Some(stream) = lane.stream.filter(|_| !lane.free.is_empty()) {
                stream.poll()?;
                let completed = stream.completed();
                lane.free.extract(1, |block| block.tick <= completed).into_iter().for_each(&mut keep);
            }
        }
        let mut deferred = self.deferred.lock();
        last_marks(&deferred).iter().try_for_each(|mark| mark.stream.poll())?;
        deferred
            .extract_if(.., |(_, marks)| marks.iter().all(Mark::is_done))
            .for_each(|(block, _)| keep(block));
        Ok(())
    }

    /// Defers all that is in the lanes, where it would keep merging with blocks in newer use, and returns the
    /// work after which everything freed so far is idle.
    fn defer_lanes(&self, shared: &Shared) -> Marks {
        for (_, lane) in self.lanes.iter() {
            let mut lane = lane.lock();
            if let Some(stream) = lane.stream {
                let marked = |block: Block| (block, Marks::from_elem(Mark { stream, tick: block.tick }, 1));
                self.deferred.lock().extend(lane.free.extract(1, |_| true).into_iter().map(marked));
            }
        }
        last_marks(&self.deferred.lock()).into_iter().chain(shared.slabs.vacating()).collect()
    }
}

/// For each stream, the last unfinished work that any of the blocks waits for.
fn last_marks(deferred: &[(Block, Marks)]) -> Marks {
    Mark::last_of_each_stream(deferred.iter().flat_map(|(_, marks)| marks))
}

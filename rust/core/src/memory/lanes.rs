//! Freed blocks that may still have work queued on them.
//!
//! Such a block goes to the *lane* of the stream that used it last, where that stream can take it again at once,
//! under a lock of its own. One that several streams were using is *deferred*. Lanes are locked in order of
//! their streams' ids, and before the deferred blocks.

use super::free_set::{Block, FreeSet};
use super::ledger::Tab;
use crate::stream::{Mark, Marks, Stream};
use crate::{QuickLock, Result};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

#[derive(Default)]
pub struct Lane {
    pub free: FreeSet,
    /// The stream, once the lane has held a block.
    pub stream: Option<&'static Stream>,
    pub tab: Tab,
}

#[derive(Default)]
pub struct Lanes {
    /// By stream id.
    lanes: boxcar::Vec<CachePadded<QuickLock<Lane>>>,
    deferred: Mutex<Vec<(Block, Marks)>>,
}

impl Lanes {
    #[inline(always)]
    pub fn of(&self, stream: &Stream) -> &QuickLock<Lane> {
        self.lanes.get(stream.id()).unwrap_or_else(|| self.add_up_to(stream.id()))
    }

    #[cold]
    fn add_up_to(&self, id: usize) -> &CachePadded<QuickLock<Lane>> {
        loop {
            match self.lanes.get(id) {
                Some(lane) => return lane,
                None => self.lanes.push(CachePadded::default()),
            };
        }
    }

    /// Keeps a block that is in use until `marks`, of which there is at least one. It never waits. `counted` is
    /// the size that was asked for, if the request was counted.
    #[inline(always)]
    pub fn give(&self, block: &Block, marks: &[Mark], counted: Option<u64>) {
        let mut pending = marks.iter().filter(|mark| !mark.is_done());
        let last = *pending.next().unwrap_or(&marks[0]);
        let mut lane = self.of(last.stream).lock();
        lane.tab.note_given(block.bytes, counted);
        if pending.next().is_some() {
            self.deferred.lock().push((*block, Marks::from_slice(marks)));
        } else {
            lane.stream = Some(last.stream);
            lane.free.give(Block { tick: last.tick, ..*block });
        }
    }

    /// Calls `then` with every lane's tab while none of them can change.
    pub fn with_tabs<T>(&self, then: impl FnOnce(&mut dyn Iterator<Item = &mut Tab>) -> T) -> T {
        let mut lanes: smallvec::SmallVec<[_; 16]> = self.lanes.iter().map(|(_, lane)| lane.lock()).collect();
        then(&mut lanes.iter_mut().map(|lane| &mut lane.tab))
    }

    /// Moves to `idle` the blocks whose work is over: all the deferred ones, and those of `least` bytes or more
    /// in the lanes of streams other than `except`.
    pub fn collect(&self, idle: &mut FreeSet, least: u64, except: Option<&Stream>) -> Result<()> {
        let mut keep = |block| idle.give(Block { tick: 0, ..block });
        for (_, lane) in self.lanes.iter().filter(|(id, _)| except.is_none_or(|stream| stream.id() != *id)) {
            let mut lane = lane.lock();
            if let Some(stream) = lane.stream.filter(|_| !lane.free.is_empty()) {
                stream.poll()?;
                lane.free
                    .extract(least, |block| Mark { stream, tick: block.tick }.is_over())
                    .into_iter()
                    .for_each(&mut keep);
            }
        }
        let mut deferred = self.deferred.lock();
        last_marks(&deferred).iter().try_for_each(|mark| mark.stream.poll())?;
        deferred
            .extract_if(.., |(_, marks)| marks.iter().all(Mark::is_over))
            .for_each(|(block, _)| keep(block));
        Ok(())
    }

    /// Defers the lanes' blocks of `least` bytes or more, which would keep merging there with blocks in newer
    /// use, and returns the work after which every deferred block is idle.
    pub fn defer(&self, least: u64) -> Marks {
        for (_, lane) in self.lanes.iter() {
            let mut lane = lane.lock();
            if let Some(stream) = lane.stream {
                let marked = |block: Block| (block, Marks::from_elem(Mark { stream, tick: block.tick }, 1));
                self.deferred.lock().extend(lane.free.extract(least, |_| true).into_iter().map(marked));
            }
        }
        last_marks(&self.deferred.lock())
    }
}

fn last_marks(deferred: &[(Block, Marks)]) -> Marks {
    Mark::last_of_each_stream(deferred.iter().flat_map(|(_, marks)| marks))
}

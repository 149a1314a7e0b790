//! Orders each use of a buffer after the uses that it depends on. This is the only place that does.

use super::{State, Stream};
use crate::memory::Buffer;
use crate::{Arc, QuickLock, Result};
use parking_lot::MutexGuard;
use smallvec::SmallVec;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// One tick of one stream.
#[derive(Clone, Copy)]
pub struct Mark {
    pub stream: &'static Stream,
    pub tick: u64,
}

pub type Marks = SmallVec<[Mark; 1]>;

impl Mark {
    /// Whether the work is known to be done. It does not ask the driver.
    pub fn is_done(&self) -> bool {
        self.tick <= self.stream.completed()
    }

    /// Whether the work will never touch its memory again: it is done, or its device is lost.
    pub fn is_over(&self) -> bool {
        self.is_done() || self.stream.device.is_lost()
    }

    /// Waits until the work is over.
    pub fn outlast(&self) -> Result<()> {
        self.wait().or_else(|error| if self.is_over() { Ok(()) } else { Err(error) })
    }

    /// For each stream, the last of the marks that is not known to be done.
    pub fn last_of_each_stream<'a>(marks: impl Iterator<Item = &'a Self>) -> Marks {
        let mut last = Marks::new();
        for mark in marks.filter(|mark| !mark.is_done()) {
            match last.iter_mut().find(|known| known.stream.id == mark.stream.id) {
                Some(known) => known.tick = known.tick.max(mark.tick),
                None => last.push(*mark),
            }
        }
        last
    }

    pub fn wait(&self) -> Result<()> {
        if self.is_done() {
            return Ok(());
        }
        if self.stream.submitted.load(Acquire) < self.tick {
            // Another thread is still queueing this tick, and holds the lock until it has.
            drop(self.stream.state.lock());
        }
        self.stream.synchronize()
    }
}

/// A buffer's last write, and the last read by each stream since.
pub struct Usage(QuickLock<History>);

struct History {
    write: Mark,
    reads: Marks,
}

impl History {
    /// What a new use must come after. Each read came after the write, so for a writer the reads stand for it.
    fn before(&self, writes: bool) -> &[Mark] {
        if writes && !self.reads.is_empty() { &self.reads } else { std::slice::from_ref(&self.write) }
    }

    #[inline(never)]
    fn enter(&mut self, mark: Mark, writes: bool, follows: &[u64]) -> Option<&'static Stream> {
        let ordered = |earlier: &Mark| {
            let id = earlier.stream.id;
            id == mark.stream.id
                || follows.get(id).is_some_and(|&tick| tick >= earlier.tick)
                || earlier.is_done()
        };
        if let Some(earlier) = self.before(writes).iter().find(|earlier| !ordered(earlier)) {
            return Some(earlier.stream);
        }
        if writes {
            self.write = mark;
            self.reads.clear();
        } else {
            self.reads.retain(|read| read.stream.id != mark.stream.id && !read.is_done());
            self.reads.push(mark);
        }
        None
    }
}

impl Usage {
    /// The usage of memory whose previous owner's work ends at `last`.
    pub fn after(last: Mark) -> Self {
        Self(QuickLock::new(History { write: last, reads: Marks::new() }))
    }

    /// What must be done before the memory can go to another owner.
    pub fn outstanding(&mut self) -> &[Mark] {
        self.0.get_mut().before(true)
    }

    /// Waits until the host may read the buffer, or write it.
    pub fn wait(&self, writes: bool) -> Result<()> {
        let marks = Marks::from_slice(self.0.lock().before(writes));
        marks.iter().try_for_each(Mark::wait)
    }

    /// Learns that the last write, and so all that its stream had queued before it, is done.
    pub fn note_written(&self) {
        let Mark { stream, tick } = self.0.lock().write;
        stream.reached(tick);
    }

    /// Notes a use at `mark`, unless it needs work that its stream does not yet follow: returns that work's stream.
    #[inline(always)]
    fn enter(&self, mark: Mark, writes: bool, follows: &[u64]) -> Option<&'static Stream> {
        let history = &mut *self.0.lock();
        // What a loop on one stream does again and again.
        match &mut history.reads[..] {
            [read] if !writes && std::ptr::eq(read.stream, mark.stream) => read.tick = mark.tick,
            [] if writes && std::ptr::eq(history.write.stream, mark.stream) => history.write.tick = mark.tick,
            _ => return history.enter(mark, writes, follows),
        }
        None
    }
}

/// A buffer that some work reads, or writes.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub buffer: &'a Arc<Buffer>,
    pub writes: bool,
}

impl<'a> Use<'a> {
    pub fn read(buffer: &'a Arc<Buffer>) -> Self {
        Self { buffer, writes: false }
    }

    pub fn write(buffer: &'a Arc<Buffer>) -> Self {
        Self { buffer, writes: true }
    }
}

/// A stream's lock, held for one tick. The tick is published however its work ends: buffers already carry it, and
/// would wait for it for ever.
pub(super) struct Turn {
    mark: Mark,
    state: MutexGuard<'static, State>,
}

impl Turn {
    /// Marks the buffers, up to the first that needs a stream to be followed: returns that stream.
    #[inline(always)]
    fn enter_all(&self, uses: &[Use<'_>]) -> Option<&'static Stream> {
        for used in uses {
            if let Some(leader) = used.buffer.usage().enter(self.mark, used.writes, &self.state.follows) {
                return Some(leader);
            }
        }
        None
    }
}

impl Drop for Turn {
    #[inline(always)]
    fn drop(&mut self) {
        self.mark.stream.submitted.store(self.mark.tick, Release);
    }
}

impl Stream {
    /// Runs `work`, which queues something, as the next tick and after all that `uses` depend on.
    #[inline]
    pub(super) fn ordered<T>(
        &'static self,
        uses: &[Use<'_>],
        work: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        work(&mut self.take_turn(uses)?.state)
    }

    /// Locks the stream for its next tick, which comes after all that `uses` depend on.
    #[inline(always)]
    pub(super) fn take_turn(&'static self, uses: &[Use<'_>]) -> Result<Turn> {
        let turn = self.next_turn(self.state.lock());
        let Some(leader) = turn.enter_all(uses) else { return Ok(turn) };
        drop(turn);
        self.enter_after(leader, uses)
    }

    #[inline(always)]
    fn next_turn(&'static self, state: MutexGuard<'static, State>) -> Turn {
        Turn { mark: Mark { stream: self, tick: self.submitted.load(Relaxed) + 1 }, state }
    }

    /// A mark can name a tick that another thread has yet to queue, so following a stream takes that stream's
    /// lock. The locks are taken in order of id and held until the buffers are marked, so nothing deadlocks, and
    /// a busy stream cannot keep getting ahead.
    #[inline(never)]
    fn enter_after(&'static self, first: &'static Stream, uses: &[Use<'_>]) -> Result<Turn> {
        let mut leaders = vec![first];
        loop {
            let below = leaders.partition_point(|leader| leader.id < self.id);
            let mut held: Vec<_> = leaders[..below].iter().map(|leader| leader.state.lock()).collect();
            let mut state = self.state.lock();
            held.extend(leaders[below..].iter().map(|leader| leader.state.lock()));
            leaders.iter().try_for_each(|leader| self.follow(&mut state, leader))?;
            let turn = self.next_turn(state);
            let Some(leader) = turn.enter_all(uses) else { return Ok(turn) };
            leaders.insert(leaders.partition_point(|known| known.id < leader.id), leader);
        }
    }

    /// Holds this stream's later work until all that is queued on `leader` is done. Both are locked.
    fn follow(&self, state: &mut State, leader: &Stream) -> Result<()> {
        leader.record(&*leader.fence)?;
        self.queue.wait(&*leader.fence)?;
        if state.follows.len() <= leader.id {
            state.follows.resize(leader.id + 1, 0);
        }
        state.follows[leader.id] = leader.submitted.load(Relaxed);
        Ok(())
    }
}

//! A backend for tests: GPUs that do nothing until they are waited for, and that fail on demand.
//!
//! Work that was not ordered therefore runs in the wrong order every time, and a slab that was released too early
//! is a segmentation fault.

use super::cpu::{Cpu, HostSlabs, Immediate};
use super::{Backend, EventPurpose, Op, Properties, Queue, Signal, SlabSource, Space, concrete};
use crate::{Error, Kind, Result};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// What a BLAS handle takes from the device, outside every pool.
pub const HANDLE_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy)]
pub struct Options {
    pub capacity: u64,
    pub maps: bool,
    pub admits_peers: bool,
}

pub struct Delayed {
    options: Options,
    properties: Properties,
    machine: &'static Machine,
    /// Device memory that is not free.
    pub used: AtomicU64,
    /// Events recorded and waited for.
    pub event_calls: AtomicU64,
    /// The calls that succeed before one fails, and how.
    failure: Mutex<Option<(u64, Kind)>>,
}

/// The queues of all the devices that can wait for each other.
#[derive(Default)]
pub struct Machine(Mutex<Vec<Backlog>>);

#[derive(Default)]
struct Backlog {
    done: usize,
    waiting: VecDeque<Item>,
}

enum Item {
    Run(Op),
    Write(u64, Vec<u8>),
    Wait(Point),
}

/// A queue, and a number of its items.
type Point = (usize, usize);

impl Machine {
    fn push(&self, queue: usize, item: Item) {
        self.0.lock()[queue].waiting.push_back(item);
    }

    fn end(&self, queue: usize) -> Point {
        let backlog = &self.0.lock()[queue];
        (queue, backlog.done + backlog.waiting.len())
    }

    fn reach(&self, point: Point) {
        Self::run(&mut self.0.lock(), point);
    }

    /// Asking makes one step of progress, as time would.
    fn has_reached(&self, (queue, count): Point) -> bool {
        let queues = &mut *self.0.lock();
        let done = queues[queue].done;
        Self::run(queues, (queue, count.min(done + 1)));
        done >= count
    }

    fn run(queues: &mut [Backlog], (queue, count): Point) {
        while queues[queue].done < count {
            match queues[queue].waiting.pop_front().unwrap() {
                // SAFETY: whoever queued the item vouched for its addresses until now.
                Item::Run(op) => unsafe { Immediate.run(&op) }.unwrap(),
                // SAFETY: as above.
                Item::Write(to, bytes) => unsafe { Immediate.write(to, &bytes) }.unwrap(),
                Item::Wait(point) => Self::run(queues, point),
            }
            queues[queue].done += 1;
        }
    }
}

impl Delayed {
    pub fn new(machine: &'static Machine, options: Options) -> &'static Self {
        let host = Cpu::new();
        let properties =
            Properties { is_gpu: true, total_memory: options.capacity, ..host.properties().clone() };
        let (used, event_calls, failure) = Default::default();
        Box::leak(Box::new(Self { options, properties, machine, used, event_calls, failure }))
    }

    /// Makes one call fail, after `calls` more have succeeded.
    pub fn fail_after(&self, calls: u64, kind: Kind) {
        *self.failure.lock() = Some((calls, kind));
    }

    /// Calls off a failure that has not happened, and returns whether there was one.
    pub fn disarm(&self) -> bool {
        self.failure.lock().take().is_some()
    }

    fn call(&self) -> Result<()> {
        let mut failure = self.failure.lock();
        match failure.take() {
            Some((0, kind)) => return Err(Error::new(kind, "an injected failure".into())),
            other => *failure = other.map(|(calls, kind)| (calls - 1, kind)),
        }
        Ok(())
    }

    fn claim(&self, bytes: u64) -> Result<()> {
        let add = |used: u64| Some(used + bytes).filter(|&used| used <= self.options.capacity);
        self.used
            .fetch_update(SeqCst, SeqCst, add)
            .map(drop)
            .map_err(|_| error!(OutOfMemory, "the device is full"))
    }
}

impl Backend for Delayed {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(self.options.capacity - self.used.load(SeqCst))
    }

    fn slabs(&'static self, space: Space) -> Box<dyn SlabSource> {
        Box::new(Slabs {
            device: self,
            on_device: space == Space::Device,
            host: Box::new(HostSlabs::new(self.options.capacity)),
            aliased: Vec::new(),
        })
    }

    fn new_queue(&'static self) -> Result<Box<dyn Queue>> {
        self.call()?;
        let mut queues = self.machine.0.lock();
        queues.push(Backlog::default());
        Ok(Box::new(DelayedQueue { device: self, index: queues.len() - 1 }))
    }

    fn new_event(&'static self, _: EventPurpose) -> Result<Box<dyn Signal>> {
        self.call()?;
        Ok(Box::new(DelayedEvent { device: self, point: Mutex::new((0, 0)) }))
    }

    fn workspace_bytes(&self, op: &Op) -> u64 {
        if matches!(op, Op::Blas(_)) { 1 << 20 } else { 0 }
    }

    fn admit(&self, _: &dyn Backend) -> Result<bool> {
        self.call().map(|()| self.options.admits_peers)
    }
}

struct Slabs {
    device: &'static Delayed,
    on_device: bool,
    host: Box<dyn SlabSource>,
    /// Addresses whose memory is counted at another address now.
    aliased: Vec<u64>,
}

impl SlabSource for Slabs {
    fn window(&mut self) -> Result<Option<Range<u64>>> {
        if self.on_device && self.device.options.maps { self.host.window() } else { Ok(None) }
    }

    fn acquire(&mut self, at: Option<u64>, bytes: u64) -> Result<u64> {
        self.device.call()?;
        self.device.claim(if self.on_device { bytes } else { 0 })?;
        self.host.acquire(at, bytes)
    }

    fn alias(&mut self, from: u64, at: u64, bytes: u64) -> Result<()> {
        self.device.call()?;
        self.aliased.push(from);
        self.host.alias(from, at, bytes)
    }

    unsafe fn release(&mut self, address: u64, bytes: u64) -> Result<()> {
        self.device.call()?;
        let aliased = self.aliased.extract_if(.., |old| *old == address).count() > 0;
        self.device.used.fetch_sub(if self.on_device && !aliased { bytes } else { 0 }, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { self.host.release(address, bytes) }
    }
}

struct DelayedQueue {
    device: &'static Delayed,
    index: usize,
}

impl DelayedQueue {
    fn push(&self, item: Item) -> Result<()> {
        self.device.call().map(|()| self.device.machine.push(self.index, item))
    }

    fn end(&self) -> Result<Point> {
        self.device.call().map(|()| self.device.machine.end(self.index))
    }
}

impl Queue for DelayedQueue {
    unsafe fn run(&self, op: &Op) -> Result<()> {
        self.push(Item::Run(op.clone()))
    }

    unsafe fn write(&self, to: u64, bytes: &[u8]) -> Result<()> {
        self.push(Item::Write(to, bytes.to_vec()))
    }

    unsafe fn set_workspace(&self, _: u64, _: u64) -> Result<()> {
        self.device.call()?;
        self.device.claim(HANDLE_BYTES)
    }

    fn release_workspace(&self) -> Result<()> {
        self.device.used.fetch_sub(HANDLE_BYTES, SeqCst);
        Ok(())
    }

    fn record(&self, event: &dyn Signal) -> Result<()> {
        self.device.event_calls.fetch_add(1, SeqCst);
        self.end().map(|end| *concrete::<DelayedEvent>(event).point.lock() = end)
    }

    fn wait(&self, event: &dyn Signal) -> Result<()> {
        self.device.event_calls.fetch_add(1, SeqCst);
        self.push(Item::Wait(*concrete::<DelayedEvent>(event).point.lock()))
    }

    fn is_idle(&self) -> Result<bool> {
        self.end().map(|end| self.device.machine.has_reached(end))
    }

    fn synchronize(&self) -> Result<()> {
        self.end().map(|end| self.device.machine.reach(end))
    }
}

struct DelayedEvent {
    device: &'static Delayed,
    point: Mutex<Point>,
}

impl Signal for DelayedEvent {
    fn is_done(&self) -> Result<bool> {
        self.device.call().map(|()| self.device.machine.has_reached(*self.point.lock()))
    }

    fn wait(&self) -> Result<()> {
        self.device.call().map(|()| self.device.machine.reach(*self.point.lock()))
    }

    fn nanos_since(&self, _: &dyn Signal) -> Result<i64> {
        Err(error!(Unsupported, "this backend has no clock"))
    }
}

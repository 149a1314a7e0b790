//! The CPU backend. Work runs on the thread that queues it, helped by the crew, so every queue is always idle.

mod blas;
mod elementwise;
mod ops;
mod slabs;

use super::{Backend, EventPurpose, Op, Properties, Queue, Signal, SlabSource, Space, concrete};
use crate::{Result, crew};
pub use blas::run_settled;
use parking_lot::Mutex;
pub use slabs::HostSlabs;
use std::time::Instant;
use sysinfo::{CpuRefreshKind, System};

pub struct Cpu {
    properties: Properties,
}

/// The total and the available bytes of the machine, or of the container if that has a limit.
fn system_memory() -> (u64, u64) {
    let mut system = System::new();
    system.refresh_memory();
    match system.cgroup_limits().filter(|limits| limits.total_memory < system.total_memory()) {
        Some(limits) => (
            limits.total_memory,
            system.available_memory().min(limits.total_memory.saturating_sub(limits.rss)),
        ),
        None => (system.total_memory(), system.available_memory()),
    }
}

/// The most host memory that the process can have.
pub fn host_memory() -> u64 {
    system_memory().0
}

/// How much of it can be had now, counting caches that the system would give up.
pub fn available_host_memory() -> u64 {
    system_memory().1
}

impl Cpu {
    pub fn new() -> Self {
        let mut system = System::new();
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|brand| !brand.is_empty());
        let properties = Properties {
            name: brand.unwrap_or("CPU").to_owned(),
            multiprocessors: crew::size() as u32,
            total_memory: host_memory(),
            granularity: slabs::GRANULARITY,
            ..Properties::default()
        };
        Self { properties }
    }
}

impl Backend for Cpu {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(available_host_memory())
    }

    fn slabs(&'static self, _: Space) -> Box<dyn SlabSource> {
        Box::new(HostSlabs::new(self.properties.total_memory))
    }

    fn new_queue(&'static self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Immediate))
    }

    fn new_event(&'static self, _: EventPurpose) -> Result<Box<dyn Signal>> {
        Ok(Box::new(Timestamp(Mutex::new(Instant::now()))))
    }
}

/// Does the work on the calling thread and the crew.
///
/// # Safety
/// Every address in `op` must be valid host memory for its extent.
pub unsafe fn run(op: &Op) {
    // SAFETY: the caller vouches for the addresses.
    unsafe {
        match *op {
            Op::Copy { to, from, bytes } => elementwise::copy(to, from, bytes),
            Op::Fill { to, bits } => elementwise::fill(to, bits),
            Op::Convert { to, from } => elementwise::convert(to, from),
            Op::Blas(ref routine) => blas::run(routine),
            Op::Task(ref task) => ops::run(task),
            Op::Launch(_) | Op::Product(_) | Op::Split(_) | Op::CopyTexels { .. } | Op::Replay(_) => {
                unreachable!("the CPU is not programmable")
            }
        }
    }
}

/// The queue that runs work at once.
pub struct Immediate;

impl Queue for Immediate {
    unsafe fn run(&self, op: &Op) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { run(op) };
        Ok(())
    }

    unsafe fn write(&self, to: u64, bytes: &[u8]) -> Result<()> {
        // SAFETY: as above.
        unsafe { self.run(&Op::Copy { to, from: bytes.as_ptr() as u64, bytes: bytes.len() as u64 }) }
    }

    fn record(&self, event: &dyn Signal) -> Result<()> {
        *concrete::<Timestamp>(event).0.lock() = Instant::now();
        Ok(())
    }

    fn wait(&self, _: &dyn Signal) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        Ok(true)
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}

struct Timestamp(Mutex<Instant>);

impl Signal for Timestamp {
    fn is_done(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn nanos_since(&self, start: &dyn Signal) -> Result<i64> {
        let start = *concrete::<Self>(start).0.lock();
        let end = *self.0.lock();
        Ok((end - start).as_nanos() as i64 - (start - end).as_nanos() as i64)
    }
}

/// Cuts `0..length` into ranges of about `grain` and runs them on the crew. The cuts do not depend on the number
/// of threads, so neither do results.
#[inline(always)]
fn in_parallel(length: u64, grain: u64, part: impl Fn(u64, u64) + Sync) {
    #[inline(never)]
    fn cut(length: u64, grain: u64, part: impl Fn(u64, u64) + Sync) {
        crew::share(crew::size(), length.div_ceil(grain) as usize, |index| {
            let start = index as u64 * grain;
            part(start, grain.min(length - start));
        });
    }
    let grain = grain.max(1);
    if length < 2 * grain { part(0, length) } else { cut(length, grain, part) }
}

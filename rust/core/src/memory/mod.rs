//! A device's pools, the accounts of what users hold in them, and the buffers that they hand out.

mod buffer;
mod foreign;
mod free_set;
mod pool;
mod slabs;

use crate::backend::Backend;
pub use crate::backend::Space;
use crate::{Arc, Result};
pub use buffer::{Buffer, Ownership};
pub use foreign::Deleter;
pub(crate) use free_set::Block;
use hashbrown::HashMap;
use parking_lot::Mutex;
pub(crate) use pool::{Pool, Ready, Request};
pub(crate) use slabs::Sizes;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Every array starts at a multiple of this many bytes, which is what textures need.
pub const ALIGNMENT: u64 = 512;
/// The usual size of a slab in bytes.
pub const SLAB: u64 = 32 << 20;
/// The most pinned memory that transfers hold for one device.
pub const STAGING_LIMIT: u64 = 128 << 20;

/// The memory of one device.
pub struct Memory {
    /// Arrays and constants, under the user's limit.
    pub(crate) device: Account,
    /// The user's pinned buffers.
    pinned: Account,
    /// Workspaces on the device.
    pub(crate) internal: Pool,
    /// Pinned memory through which transfers pass.
    pub(crate) staging: Pool,
    /// Buffers that were given to callers as bare addresses.
    released: Mutex<HashMap<u64, Arc<Buffer>, foldhash::fast::FixedState>>,
}

/// A pool, and the bytes of it that users hold.
pub(crate) struct Account {
    pub pool: Pool,
    live: AtomicU64,
    peak: AtomicU64,
}

/// The figures of one pool, in bytes but for the counts.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    /// In buffers that have not been freed.
    pub live: u64,
    /// The most that `live` has been.
    pub peak_live: u64,
    /// Taken from the system.
    pub reserved: u64,
    /// The most that `reserved` has been.
    pub peak_reserved: u64,
    /// The most that may be reserved.
    pub limit: u64,
    /// Buffers made so far.
    pub allocations: u64,
    /// Buffers freed so far.
    pub frees: u64,
}

impl Memory {
    pub(crate) fn new(backend: &'static dyn Backend) -> Self {
        let properties = backend.properties();
        let sizes = Sizes { alignment: ALIGNMENT, granularity: properties.granularity, slab: SLAB };
        let pool = |space, limit| Pool::new(backend.slabs(space), sizes, limit);
        let account = |pool| Account { pool, live: AtomicU64::new(0), peak: AtomicU64::new(0) };
        Self {
            device: account(pool(Space::Device, properties.total_memory)),
            pinned: account(pool(Space::Pinned, crate::backend::cpu::host_memory())),
            internal: pool(Space::Device, properties.total_memory),
            staging: pool(Space::Pinned, STAGING_LIMIT),
            released: Mutex::default(),
        }
    }

    /// The figures for what users allocate in `space`.
    pub fn stats(&self, space: Space) -> Stats {
        let Account { pool, live, peak } = self.account(space);
        let counts = pool.counts();
        Stats {
            live: live.load(Relaxed),
            peak_live: peak.load(Relaxed),
            reserved: pool.reserved(),
            peak_reserved: pool.peak_reserved(),
            limit: pool.limit(),
            allocations: counts.taken,
            frees: counts.given,
        }
    }

    /// All the bytes that the users' pool in `space` has ever taken from the system. It costs one load.
    pub fn grown(&self, space: Space) -> u64 {
        self.account(space).pool.grown()
    }

    /// The bytes that Ferrule reserves for itself in `space`: workspaces, or staging. No limit counts them.
    pub fn overhead(&self, space: Space) -> u64 {
        match space {
            Space::Device => self.internal.reserved(),
            Space::Pinned => self.staging.reserved(),
        }
    }

    pub(crate) fn trim(&self, pinned_too: bool) -> Result<()> {
        let pools = [&self.device.pool, &self.internal, &self.pinned.pool, &self.staging];
        pools[..if pinned_too { 4 } else { 2 }].iter().try_for_each(|pool| pool.trim())
    }

    fn account(&self, space: Space) -> &Account {
        match space {
            Space::Device => &self.device,
            Space::Pinned => &self.pinned,
        }
    }
}

impl Account {
    /// Takes a block and counts it as live.
    #[inline]
    fn take(&self, request: Request) -> Result<Block> {
        let limit = self.pool.limit();
        let add = |live: u64| Some(live + request.bytes).filter(|&live| live <= limit);
        let before = self.live.fetch_update(Relaxed, Relaxed, add);
        let live = request.bytes + before.map_err(|_| error!(OutOfMemory, "the limit is reached"))?;
        let block = self.pool.take(request).inspect_err(|_| self.refund(request.bytes))?;
        if live > self.peak.load(Relaxed) {
            self.peak.fetch_max(live, Relaxed);
        }
        Ok(block)
    }

    fn refund(&self, bytes: u64) {
        self.live.fetch_sub(bytes, Relaxed);
    }
}

/// Limits what `device` reserves for arrays and constants, and gives back what it can if it holds more.
pub fn set_limit(device: &crate::device::Device, bytes: u64) -> Result<()> {
    device.check_health()?;
    let (pool, granularity) = (&device.memory().device.pool, device.properties().granularity);
    pool.set_limit(bytes.min(device.properties().total_memory));
    let over = || pool.reserved() > pool.limit().next_multiple_of(granularity);
    let result = device.with_relief(|| if over() { Err(error!(OutOfMemory, "")) } else { Ok(()) });
    // Open arrays may keep the pool over its limit. That is no error until the next allocation.
    if crate::error::ran_out(&result) { Ok(()) } else { result }
}

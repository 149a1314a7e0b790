//! The slabs that a pool holds: where to get the next, and which can go back.

use super::free_set::{Block, FreeSet};
use crate::Result;
use crate::backend::SlabSource;
use crate::error::ran_out;
use std::collections::BTreeMap;
use std::ops::Range;

/// How a pool cuts its memory, in bytes. All are powers of two.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// Blocks are a multiple of this, and so aligned to it.
    pub alignment: u64,
    /// Slabs are a multiple of this.
    pub granularity: u64,
    /// The size of a slab, unless the limit is tight or the request is large.
    pub slab: u64,
}

pub struct Slabs {
    source: Box<dyn SlabSource>,
    sizes: Sizes,
    /// The source's window, once it has been asked.
    window: Option<Option<Range<u64>>>,
    /// The size of each slab, by address.
    held: BTreeMap<u64, u64>,
    reserved: u64,
    last_region: u32,
}

impl Slabs {
    pub fn new(source: Box<dyn SlabSource>, sizes: Sizes) -> Self {
        Self { source, sizes, window: None, held: BTreeMap::new(), reserved: 0, last_region: 0 }
    }

    pub fn reserved(&self) -> u64 {
        self.reserved
    }

    /// Adds memory to `free` so that it has a block of `bytes`, while holding at most `limit`.
    pub fn grow(&mut self, free: &mut FreeSet, bytes: u64, limit: u64) -> Result<()> {
        let Sizes { granularity, slab, .. } = self.sizes;
        if self.window.is_none() {
            self.window = Some(self.source.window()?);
        }
        let room = (limit.div_ceil(granularity).saturating_mul(granularity)).saturating_sub(self.reserved);
        let over_limit = || error!(OutOfMemory, "the limit is reached");
        let Some(Some(window)) = self.window.clone() else {
            let need = bytes.next_multiple_of(granularity);
            return if need > room { Err(over_limit()) } else { self.add(free, None, need, slab.min(room)).map(drop) };
        };
        // One live block keeps a whole slab mapped, so under a tight limit the slabs are small.
        let slab = (limit / 32 / granularity * granularity).clamp(granularity, slab);
        let (need, hole) = self.cheapest_hole(window, free, bytes)?;
        if need > room {
            return Err(over_limit());
        }
        ensure!(need <= slab || need <= self.source.available()?, OutOfMemory, "the device is full");
        let (mut at, ceiling) = (hole.start, hole.end.min(hole.start.saturating_add(room)));
        while at < hole.start + need {
            let most = slab.min(ceiling - at);
            at += self.add(free, Some(at), most.min(hole.start + need - at), most)?;
        }
        Ok(())
    }

    /// The unmapped range that gives a block of `bytes` for the least new memory, counting the free blocks on
    /// either side of it, and that amount.
    fn cheapest_hole(&self, window: Range<u64>, free: &mut FreeSet, bytes: u64) -> Result<(u64, Range<u64>)> {
        let starts = [window.start].into_iter().chain(self.held.iter().map(|(address, bytes)| address + bytes));
        let ends = self.held.keys().copied().chain([window.end]);
        let holes = starts.zip(ends).filter(|(start, end)| start < end).filter_map(|(start, end)| {
            let (before, after) = free.around(start, end);
            let need = bytes.saturating_sub(before).next_multiple_of(self.sizes.granularity);
            (before + (end - start) + after >= bytes).then_some((need.min(end - start), start..end))
        });
        holes.min_by_key(|(need, _)| *need).ok_or_else(|| error!(OutOfMemory, "no address range is that long"))
    }

    /// Gets one slab, of `wish` bytes if it can and of `need` otherwise, and returns its size.
    fn add(&mut self, free: &mut FreeSet, at: Option<u64>, need: u64, wish: u64) -> Result<u64> {
        let mut bytes = need.max(wish);
        let mut start = self.source.acquire(at, bytes);
        if bytes > need && ran_out(&start) {
            bytes = need;
            start = self.source.acquire(at, bytes);
        }
        let start = start?;
        self.last_region = self.last_region.wrapping_add(u32::from(at.is_none()));
        self.held.insert(start, bytes);
        self.reserved += bytes;
        free.give(Block { start, bytes, region: self.last_region, tick: 0 });
        Ok(bytes)
    }

    /// Releases each slab that lies wholly in a block of `free`, all of whose blocks are idle.
    pub fn shrink(&mut self, free: &mut FreeSet) -> Result<()> {
        let mut result = Ok(());
        for mut rest in free.extract(|block| block.bytes >= self.sizes.granularity) {
            let inside = self.held.range(rest.start..rest.end()).map(|(&address, &bytes)| (address, bytes));
            let idle: Vec<_> = inside.filter(|(address, bytes)| address + bytes <= rest.end()).collect();
            for (address, bytes) in idle {
                // SAFETY: the slab is free, and the work that last used it is done.
                if let Err(error) = unsafe { self.source.release(address, bytes) } {
                    result = Err(error);
                    break;
                }
                self.held.remove(&address);
                self.reserved -= bytes;
                if address > rest.start {
                    free.give(Block { bytes: address - rest.start, ..rest });
                }
                rest = Block { start: address + bytes, bytes: rest.end() - (address + bytes), ..rest };
            }
            if rest.bytes > 0 {
                free.give(rest);
            }
        }
        result
    }
}

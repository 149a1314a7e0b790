//! Free address ranges that split and merge in constant time. Blocks in use cost nothing here.
//!
//! Ranges are binned by size, as in TLSF (Masmano et al., 2004), and found by their two ends in hash tables.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    pub start: u64,
    pub bytes: u64,
    /// Blocks merge only within one region: separate allocations may touch, but a copy cannot span them.
    pub region: u32,
    /// The tick, on the stream that holds this set, after which the block is unused.
    pub tick: u64,
}

impl Block {
    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }
}

const NONE: u32 = u32::MAX;
/// Each power of two is cut into `1 << STEP_BITS` bins.
const STEP_BITS: u32 = 5;
/// How many blocks of the request's own bin are tried before a larger one is split.
const PROBES: usize = 4;
/// From this size, successive blocks come from opposite ends of a free one.
const LARGE: u64 = 16 << 20;
/// An idle block of this size does not merge with one that the host must wait for, which would make it wait too.
const WORTH_KEEPING_IDLE: u64 = 64 << 10;

struct Node {
    block: Block,
    previous: u32,
    next: u32,
}

#[derive(Default)]
pub struct FreeSet {
    /// The block given last, not yet merged or indexed: the next request is often for just that size.
    recent: Option<Block>,
    /// Where the block that was split off last ends.
    last_end: u64,
    /// The last tick that the last request could accept.
    by_tick: Option<u64>,
    nodes: Vec<Node>,
    spare_nodes: Vec<u32>,
    by_start: HashMap<u64, u32, FixedState>,
    by_end: HashMap<u64, u32, FixedState>,
    /// The first node of each bin, and a bit for each bin that has one.
    heads: Vec<u32>,
    occupied: [u64; 32],
}

fn bin_of(bytes: u64) -> usize {
    let shift = bytes.ilog2().saturating_sub(STEP_BITS);
    ((u64::from(shift) << STEP_BITS) + (bytes >> shift)) as usize
}

impl FreeSet {
    pub fn is_empty(&self) -> bool {
        self.recent.is_none() && self.by_start.is_empty()
    }

    #[inline]
    pub fn give(&mut self, block: Block) {
        if let Some(older) = self.recent.replace(block) {
            self.merge(older);
        }
    }

    /// Takes `bytes` from a block that fits closely, unless that block is in use past `by_tick`.
    #[inline]
    pub fn take(&mut self, bytes: u64, by_tick: u64) -> Option<Block> {
        self.recent
            .take_if(|block| block.bytes == bytes && block.tick <= by_tick)
            .or_else(|| self.split(bytes, by_tick))
    }

    fn split(&mut self, bytes: u64, by_tick: u64) -> Option<Block> {
        self.by_tick = Some(by_tick);
        self.index_recent();
        let block = self.remove(self.find(bytes)?);
        // A layer's output outlives its input. Set side by side, such blocks would walk up the range and leave
        // only fragments behind; at opposite ends they leave the middle in one piece.
        let spare = block.bytes - bytes;
        let at_far_end = bytes >= LARGE && block.start == self.last_end;
        let (start, rest) =
            if at_far_end { (block.start + spare, block.start) } else { (block.start, block.start + bytes) };
        if spare > 0 {
            self.insert(Block { start: rest, bytes: spare, ..block });
        }
        self.last_end = start + bytes;
        Some(Block { start, bytes, ..block })
    }

    /// As `take`, from a set that has just grown: what is left over stays at the end, where growth goes on.
    pub fn take_new(&mut self, bytes: u64) -> Option<Block> {
        self.last_end = 0;
        self.split(bytes, u64::MAX)
    }

    /// Removes and returns every block of about `least` bytes or more that `wanted` accepts, small ones first.
    pub fn extract(&mut self, least: u64, wanted: impl Fn(&Block) -> bool) -> Vec<Block> {
        self.index_recent();
        let bins =
            std::iter::successors(self.first_occupied(bin_of(least)), |bin| self.first_occupied(bin + 1));
        let nodes =
            bins.flat_map(|bin| self.members(bin)).filter(|&node| wanted(&self.nodes[node as usize].block));
        let blocks = nodes.collect::<Vec<_>>().into_iter().map(|node| self.remove(node)).collect();
        if self.is_empty() && self.nodes.len() > 1024 {
            *self = Self::default();
        }
        blocks
    }

    /// The free bytes that end at `start`, and those that begin at `end`.
    pub fn around(&mut self, start: u64, end: u64) -> (u64, u64) {
        self.index_recent();
        let bytes = |node: Option<&u32>| node.map_or(0, |&node| self.nodes[node as usize].block.bytes);
        (bytes(self.by_end.get(&start)), bytes(self.by_start.get(&end)))
    }

    fn is_idle(&self, block: Block) -> bool {
        self.by_tick.is_none_or(|tick| block.tick <= tick)
    }

    fn index_recent(&mut self) {
        if let Some(block) = self.recent.take() {
            self.merge(block);
        }
    }

    fn find(&self, bytes: u64) -> Option<u32> {
        let bin = bin_of(bytes);
        let large_enough = |node: &u32| self.nodes[*node as usize].block.bytes >= bytes;
        let fits = |node: &u32| large_enough(node) && self.is_idle(self.nodes[*node as usize].block);
        let above = std::iter::successors(self.first_occupied(bin + 1), |bin| self.first_occupied(bin + 1));
        let larger = above.flat_map(|bin| self.members(bin)).take(PROBES);
        let probed = self.members(bin).take(PROBES).chain(larger).find(fits);
        probed.or_else(|| self.members(bin).find(large_enough).filter(fits))
    }

    fn members(&self, bin: usize) -> impl Iterator<Item = u32> {
        let link = |node: u32| (node != NONE).then_some(node);
        let head = self.heads.get(bin).copied().and_then(link);
        std::iter::successors(head, move |&node| link(self.nodes[node as usize].next))
    }

    fn first_occupied(&self, from: usize) -> Option<usize> {
        (from / 64..self.heads.len().div_ceil(64)).find_map(|word| {
            let bits =
                self.occupied[word] & if word == from / 64 { u64::MAX << (from % 64) } else { u64::MAX };
            (bits != 0).then(|| word * 64 + bits.trailing_zeros() as usize)
        })
    }

    fn merge(&mut self, mut block: Block) {
        for node in [self.by_end.get(&block.start).copied(), self.by_start.get(&block.end()).copied()] {
            let joins = |other: Block| {
                let spoils = |busy: Block, idle: Block| {
                    !self.is_idle(busy) && self.is_idle(idle) && idle.bytes >= WORTH_KEEPING_IDLE
                };
                other.region == block.region && !spoils(block, other) && !spoils(other, block)
            };
            if let Some(node) = node.filter(|&node| joins(self.nodes[node as usize].block)) {
                let neighbour = self.remove(node);
                block.start = block.start.min(neighbour.start);
                block.bytes += neighbour.bytes;
                block.tick = block.tick.max(neighbour.tick);
            }
        }
        self.insert(block);
    }

    fn insert(&mut self, block: Block) {
        let bin = bin_of(block.bytes);
        if self.heads.len() <= bin {
            self.heads.resize(bin + 1, NONE);
        }
        let next = self.heads[bin];
        let entry = Node { block, previous: NONE, next };
        let node = self.spare_nodes.pop().unwrap_or(self.nodes.len() as u32);
        match self.nodes.get_mut(node as usize) {
            Some(spare) => *spare = entry,
            None => self.nodes.push(entry),
        }
        if next != NONE {
            self.nodes[next as usize].previous = node;
        }
        self.heads[bin] = node;
        self.occupied[bin / 64] |= 1 << (bin % 64);
        self.by_start.insert(block.start, node);
        self.by_end.insert(block.end(), node);
    }

    fn remove(&mut self, node: u32) -> Block {
        let Node { block, previous, next } = self.nodes[node as usize];
        if next != NONE {
            self.nodes[next as usize].previous = previous;
        }
        if previous != NONE {
            self.nodes[previous as usize].next = next;
        } else {
            let bin = bin_of(block.bytes);
            self.heads[bin] = next;
            if next == NONE {
                self.occupied[bin / 64] &= !(1 << (bin % 64));
            }
        }
        self.by_start.remove(&block.start);
        self.by_end.remove(&block.end());
        self.spare_nodes.push(node);
        block
    }
}

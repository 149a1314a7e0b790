//! How a product is cut. A *step* multiplies one panel of `a` by one of `b`, into one of `c`.

use std::ops::Range;

/// The axes of the rows and the columns of `a`, `b` and `c`, among m, n and k.
const AXES: [[usize; 2]; 3] = [[0, 2], [2, 1], [0, 1]];
/// What a step should move over the bus. Less would not repay waking the threads that copy it.
const STEP_BYTES: u64 = 32 << 20;
/// A narrower panel makes a slow product, and short runs in the host's memory.
const NARROWEST: u64 = 512;
/// Each step reads the operand that stays, so panels widen up to `WIDE` before there are more than `FEW`.
const FEW: u64 = 8;
const WIDE: u64 = 4096;
/// Panels are a multiple of this wide where they can be, so that only the last has ragged tiles.
const UNIT: u64 = 128;

/// The steps go along k, then n, then m.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// m, n and k.
    extents: [u64; 3],
    /// A panel's extents. None is 0.
    widths: [u64; 3],
    /// For each operand, the size of an element if it is on the host, or else 0.
    sizes: [u64; 3],
    reads_c: bool,
}

impl Plan {
    /// A plan whose panels take at most `room` bytes, if any does. `c` runs down its columns.
    pub fn new(extents: [u64; 3], sizes: [u64; 3], reads_c: bool, room: u64) -> Self {
        let whole = Self { extents, widths: extents.map(|extent| extent.max(1)), sizes, reads_c };
        Some(whole.streamed()).filter(|plan| plan.bytes() <= room).unwrap_or_else(|| whole.tiled(room))
    }

    /// Cuts one axis, so that everything crosses the bus once. The operand that lacks the axis crosses whole with
    /// nothing to overlap, so it should be small. Other things being equal, n keeps `c` in one run, and m lets it
    /// come home early.
    fn streamed(mut self) -> Self {
        let all = (0..3).map(|operand| self.panel_bytes(operand)).sum::<u64>();
        let cuts = [(1, 0, 1), (0, 1, 2), (2, 2, 4)].map(|(axis, stays, weight)| {
            let (extent, whole) = (self.widths[axis], self.panel_bytes(stays));
            let width =
                (STEP_BYTES / ((all - whole) / extent).max(1)).max((extent / FEW).clamp(NARROWEST, WIDE));
            (whole * weight, axis, extent / width)
        });
        if let Some(&(_, axis, parts)) = cuts.iter().filter(|cut| cut.2 > 1).min_by_key(|cut| cut.0) {
            self.cut(axis, parts);
        }
        self
    }

    /// Halves the panels until they fit. Those of `c` stay large and square, since the inputs cross the bus once for
    /// each row or column of them, and a shorter k costs no traffic.
    fn tiled(mut self, room: u64) -> Self {
        let on_host = |axis: &usize| (0..3).any(|index| self.sizes[index] > 0 && AXES[index].contains(axis));
        let axes: Vec<_> = (0..3).filter(on_host).collect();
        while self.bytes() > room {
            let divisible = axes.iter().filter(|&&axis| self.widths[axis] > 1);
            let Some(&axis) = divisible.max_by_key(|&&axis| self.widths[axis] * [1, 1, 4][axis]) else {
                break;
            };
            self.cut(axis, 2);
        }
        self
    }

    fn cut(&mut self, axis: usize, parts: u64) {
        let width = self.widths[axis].div_ceil(parts);
        self.widths[axis] = if width > UNIT { width.next_multiple_of(UNIT) } else { width };
    }

    fn counts(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.extents[axis].div_ceil(self.widths[axis]).max(1))
    }

    pub fn steps(&self) -> u64 {
        self.counts().iter().product()
    }

    /// For how many steps in a row an operand keeps its panel.
    pub fn period(&self, operand: usize) -> u64 {
        match (operand, self.counts()) {
            (0, [_, across, 1]) => across,
            (1, [down, 1, 1]) => down,
            (2, [.., deep]) => deep,
            _ => 1,
        }
    }

    /// The rows and the columns of an operand's panel.
    pub fn panel(&self, operand: usize, step: u64) -> [Range<u64>; 2] {
        let [_, across, deep] = self.counts();
        let place = [step / deep / across, step / deep % across, step % deep];
        AXES[operand].map(|axis| {
            let first = place[axis] * self.widths[axis];
            first..self.extents[axis].min(first + self.widths[axis])
        })
    }

    /// How many of a host operand's panels are on the device at once: arriving, in use and leaving.
    pub fn slots(&self, operand: usize) -> u64 {
        let at_once = 2 + u64::from(operand == 2 && self.reads_c);
        if self.sizes[operand] == 0 { 0 } else { at_once.min(self.steps() / self.period(operand)) }
    }

    /// The elements of an operand's largest panel.
    pub fn length(&self, operand: usize) -> u64 {
        AXES[operand].iter().map(|&axis| self.widths[axis]).product()
    }

    fn panel_bytes(&self, operand: usize) -> u64 {
        self.length(operand) * self.sizes[operand]
    }

    /// The device memory that it takes.
    pub fn bytes(&self) -> u64 {
        (0..3).map(|operand| self.slots(operand) * self.panel_bytes(operand)).sum()
    }
}

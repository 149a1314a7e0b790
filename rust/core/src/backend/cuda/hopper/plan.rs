//! Whether a product is worth splitting, how it is cut up, and where its parts lie in the workspace.

use crate::backend::Split;
use std::ops::Range;

pub const TILE: u64 = 128;
pub const STEP: u64 = 32;
/// In a shorter sum, one term of ordinary data often outweighs the rest, and the judge would refuse it.
const LEAST_DEPTH: u64 = 256;
/// The most that the halves take. Larger inputs are split a panel at a time.
const MOST_SLAB_BYTES: u64 = 1 << 30;
const FINDINGS_BYTES: u64 = 256;
const SUMMARY_BYTES: u64 = 20;
pub const PROBES: u64 = 32;
const PROBE_BYTES: u64 = 48;
const TILE_BYTES: u64 = 4 * TILE * TILE;

/// The product of some rows of `a` and some columns of `b`, over some of the depth.
#[derive(Clone, Copy, Debug)]
pub struct Extents {
    /// The rows, the columns and the depth.
    pub sizes: [u64; 3],
    /// Whether `b` is the transpose of `a`, so that one split serves both.
    pub mirrored: bool,
    pub triangle: bool,
    pub multiprocessors: u64,
}

impl Extents {
    pub fn of(Split { product, lower, .. }: &Split, multiprocessors: u32) -> Self {
        let [a, b, c] = product.operands;
        Self {
            sizes: [c.rows, c.columns, a.columns],
            mirrored: a == b.transposed(),
            triangle: lower.is_some(),
            multiprocessors: multiprocessors.into(),
        }
    }

    /// The lines that are split of each input, in whole tiles.
    pub fn lines(&self) -> [u64; 2] {
        [self.sizes[0], if self.mirrored { 0 } else { self.sizes[1] }]
            .map(|lines| lines.next_multiple_of(TILE))
    }

    pub fn all_lines(&self) -> u64 {
        self.lines().iter().sum()
    }

    pub fn steps(&self) -> u64 {
        self.sizes[2].div_ceil(STEP)
    }

    pub fn tiles(&self) -> u64 {
        let [down, across] = [self.sizes[0].div_ceil(TILE), self.sizes[1].div_ceil(TILE)];
        if self.triangle { down * (down + 1) / 2 } else { down * across }
    }

    fn slab_bytes(&self) -> u64 {
        self.all_lines() * self.steps() * STEP * 4
    }

    /// How much of a line one block scans or splits: little enough to fill the GPU, and for 32-bit counts.
    pub fn segment(&self) -> u64 {
        let segments = (8 * self.multiprocessors * 64 / self.all_lines()).max(1);
        self.sizes[2].div_ceil(segments).next_multiple_of(4 * STEP).min(1 << 20)
    }

    /// With few tiles cuBLAS sums the depth in slices, which makes it more accurate, and ours must keep up.
    pub fn is_careful(&self) -> bool {
        self.tiles() < self.multiprocessors
    }

    /// Into how many slices the depth is best cut, and the microseconds that the product then takes.
    pub fn slices(&self) -> (u64, f64) {
        let (tiles, steps) = (self.tiles(), self.steps());
        let time = |slices: u64| {
            let waves = (tiles * slices).div_ceil(self.multiprocessors) as f64;
            let joining = if slices > 1 { 3.0 + (tiles * slices) as f64 * 0.03 } else { 0.0 };
            waves * (3.0 + steps.div_ceil(slices) as f64 * 0.53) + joining
        };
        let most = (self.most_shares() / tiles).min(steps / 4).max(1);
        (1..=most).map(|slices| (slices, time(slices))).min_by(|x, y| x.1.total_cmp(&y.1)).unwrap_or_default()
    }

    fn most_shares(&self) -> u64 {
        4 * self.multiprocessors
    }

    /// By an H100's times in microseconds, leaving out the launches, which cost both ways about the same. Splitting
    /// must beat FP32's peak rate, and a scan that ends in a refusal must take at most a tenth of cuBLAS's usual time.
    pub fn is_worth_splitting(&self) -> bool {
        let [rows, columns, depth] = self.sizes.map(|size| size as f64);
        // cuBLAS's syrk does not slice the depth, so with few tiles most of the GPU is idle.
        let idle = (self.multiprocessors as f64 / (4 * self.tiles()) as f64).max(1.0);
        let work = rows * columns * depth * if self.triangle { idle } else { 2.0 };
        let (plain, scan) = (work / (self.multiprocessors as f64 * 385e3), self.slab_bytes() as f64 / 2.7e6);
        self.sizes[2] >= LEAST_DEPTH
            && scan <= (10.0 + 1.2 * plain) / 10.0
            && 3.2 * scan + self.slices().1 < plain
    }

    /// The largest of the panels.
    fn panel(mut self) -> Self {
        while self.slab_bytes() > MOST_SLAB_BYTES && (!self.mirrored || self.sizes[2] > TILE) {
            let divisible = &mut self.sizes[if self.mirrored { 2 } else { 0 }..];
            divisible
                .iter_mut()
                .max()
                .into_iter()
                .for_each(|size| *size = size.div_ceil(2).next_multiple_of(TILE));
        }
        self
    }

    /// The rows, the columns and the depth of each panel, along the depth first.
    pub fn panels(&self) -> impl Iterator<Item = [Range<u64>; 3]> {
        let (whole, panel) = (self.sizes, self.panel().sizes);
        let [down, across, deep] = [0, 1, 2].map(|axis| whole[axis].div_ceil(panel[axis]));
        (0..down * across * deep).map(move |index| {
            let place = [index / deep / across, index / deep % across, index % deep];
            [0, 1, 2].map(|axis| place[axis] * panel[axis]..whole[axis].min((place[axis] + 1) * panel[axis]))
        })
    }

    /// Where the parts of a workspace at `findings` lie.
    pub fn workspace(&self, findings: u64) -> Workspace {
        let scales = findings + FINDINGS_BYTES;
        let summaries = scales + 4 * self.all_lines();
        let segments = self.sizes[2].div_ceil(self.segment());
        let probes = summaries + SUMMARY_BYTES * self.all_lines() * segments;
        let slabs = probes + PROBE_BYTES * PROBES * segments;
        let parts = slabs + self.panel().slab_bytes();
        let shares = |panel| {
            let panel = self.part(&panel);
            let (slices, _) = panel.slices();
            if slices > 1 { slices * panel.tiles() } else { 0 }
        };
        let end = parts + TILE_BYTES * self.panels().map(shares).max().unwrap_or(0);
        Workspace { findings, scales, summaries, probes, slabs, parts, end }
    }

    pub fn part(&self, panel: &[Range<u64>; 3]) -> Self {
        Self { sizes: panel.each_ref().map(|range| range.end - range.start), ..*self }
    }
}

/// Addresses, each a multiple of 256 from the first.
pub struct Workspace {
    pub findings: u64,
    pub scales: u64,
    pub summaries: u64,
    pub probes: u64,
    pub slabs: u64,
    pub parts: u64,
    pub end: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extents(sizes: [u64; 3], triangle: bool) -> Extents {
        Extents { sizes, mirrored: triangle, triangle, multiprocessors: 132 }
    }

    #[test]
    fn large_products_are_split_and_small_thin_or_shallow_ones_are_not() {
        for sizes in [[1024; 3], [8192; 3], [3072, 16384, 768], [5000, 3000, 1111]] {
            assert!(extents(sizes, false).is_worth_splitting(), "{sizes:?}");
        }
        assert!(extents([256, 256, 1_000_000], true).is_worth_splitting());
        for sizes in [[512; 3], [8192, 8192, 64], [1_000_000, 64, 4096], [1, 1, 1 << 30]] {
            assert!(!extents(sizes, false).is_worth_splitting(), "{sizes:?}");
        }
    }

    #[test]
    fn panels_cover_a_product_once_and_each_fits_the_workspace() {
        let shapes = [
            ([1025, 1025, 3_000_001], true),
            ([30_001, 20_003, 25_007], false),
            ([999, 5_000_011, 300], false),
        ];
        for (sizes, triangle) in shapes {
            let (whole, mut covered) = (extents(sizes, triangle), 0);
            let places = whole.workspace(0);
            for panel in whole.panels() {
                let part = whole.part(&panel);
                assert!(panel.iter().all(|range| range.start.is_multiple_of(TILE)));
                assert!(part.slab_bytes() <= places.parts - places.slabs);
                covered += part.sizes.iter().product::<u64>();
            }
            assert_eq!(covered, sizes.iter().product::<u64>());
            assert!(places.parts - places.slabs <= MOST_SLAB_BYTES && places.slabs.is_multiple_of(256));
        }
    }
}

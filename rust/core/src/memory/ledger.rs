//! The exact count of the bytes that users hold, and of its peak, with no shared write on the usual path.
//!
//! Bytes that a stream frees stay charged, as that stream's *credit*, and pay for its next allocation. The total
//! that is charged never exceeds the peak or the limit, so an allocation on credit cannot either. One that would
//! raise the total that far first calls all credit in.

use super::lanes::Lanes;
use crate::Result;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// One stream's part of the books, kept under the lock of its lane.
#[derive(Clone, Copy, Default)]
pub struct Tab {
    pub credit: u64,
    pub allocations: u64,
    pub frees: u64,
    /// All bytes taken here less all given here, padding and our own blocks included. Only the sum means anything.
    pub balance: i64,
}

impl Tab {
    #[inline]
    pub fn note_taken(&mut self, bytes: u64, counted: bool) {
        self.allocations += u64::from(counted);
        self.balance = self.balance.wrapping_add_unsigned(bytes);
    }

    #[inline]
    pub fn note_given(&mut self, bytes: u64, counted: Option<u64>) {
        self.credit += counted.unwrap_or(0);
        self.frees += u64::from(counted.is_some());
        self.balance = self.balance.wrapping_sub_unsigned(bytes);
    }

    pub fn sum(tabs: &mut dyn Iterator<Item = &mut Self>) -> Self {
        tabs.fold(Self::default(), |sum, tab| Self {
            credit: sum.credit + tab.credit,
            allocations: sum.allocations + tab.allocations,
            frees: sum.frees + tab.frees,
            balance: sum.balance.wrapping_add(tab.balance),
        })
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The live bytes and all credit.
    charged: AtomicU64,
    peak: AtomicU64,
}

impl Ledger {
    /// False while a lowered limit leaves too much charged: credit is no good then.
    #[inline]
    pub fn is_within(&self, limit: u64) -> bool {
        self.charged.load(Relaxed) <= limit
    }

    /// Charges `bytes` and returns the new total.
    pub fn charge(&self, bytes: u64, limit: u64, lanes: &Lanes) -> Result<u64> {
        let add_within = |ceiling: u64| {
            let add = |total: u64| Some(total + bytes).filter(|&total| total <= ceiling);
            self.charged.fetch_update(Relaxed, Relaxed, add).map(|before| before + bytes)
        };
        let charged = add_within(limit.min(self.peak())).or_else(|_| {
            lanes.with_tabs(|tabs| {
                self.refund(tabs.map(|tab| std::mem::take(&mut tab.credit)).sum());
                add_within(limit)
            })
        });
        charged.map_err(|_| error!(OutOfMemory, "the limit is reached"))
    }

    /// Notes that the allocation for which `charge` returned `total` succeeded.
    pub fn confirm(&self, total: u64) {
        if total > self.peak() {
            self.peak.fetch_max(total, Relaxed);
        }
    }

    pub fn refund(&self, bytes: u64) {
        self.charged.fetch_sub(bytes, Relaxed);
    }

    pub fn live(&self, all_tabs: &Tab) -> u64 {
        self.charged.load(Relaxed).saturating_sub(all_tabs.credit)
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }
}

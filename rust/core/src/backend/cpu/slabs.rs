//! Host memory as slabs: pages of a reserved window, or separate mappings where the address space is limited.

use crate::Result;
use crate::backend::SlabSource;
use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE, c_int};
use std::ops::Range;

/// The size of a huge page.
pub const GRANULARITY: u64 = 2 << 20;

pub struct HostSlabs {
    capacity: u64,
    windowed: bool,
}

impl HostSlabs {
    pub fn new(capacity: u64) -> Self {
        Self { capacity, windowed: false }
    }
}

/// # Safety
/// A range at a given address must be ours and unused: it is replaced.
unsafe fn map(at: Option<u64>, bytes: u64, access: c_int) -> Result<u64> {
    let flags = MAP_PRIVATE | MAP_ANONYMOUS | at.map_or(0, |_| MAP_FIXED);
    // SAFETY: the caller's promise.
    let address = unsafe { libc::mmap(at.unwrap_or(0) as *mut _, bytes as usize, access, flags, -1, 0) };
    ensure!(address != MAP_FAILED, OutOfMemory, "mmap failed: {}", std::io::Error::last_os_error());
    Ok(address as u64)
}

impl SlabSource for HostSlabs {
    fn window(&mut self) -> Result<Option<Range<u64>>> {
        // Twice the capacity leaves room for the holes between live slabs.
        let bytes = (2 * self.capacity).next_multiple_of(GRANULARITY);
        // SAFETY: the system chooses the address.
        let start = unsafe { map(None, bytes + GRANULARITY, PROT_NONE) }.ok();
        self.windowed |= start.is_some();
        Ok(start.map(|start| start.next_multiple_of(GRANULARITY)).map(|start| start..start + bytes))
    }

    fn available(&self) -> Result<u64> {
        Ok(super::available_host_memory())
    }

    fn acquire(&mut self, at: Option<u64>, bytes: u64) -> Result<u64> {
        // SAFETY: the pool asks only for holes of the window, and the advice changes no contents.
        unsafe {
            let address = map(at, bytes, PROT_READ | PROT_WRITE)?;
            // Huge pages are a wish that the system is free to refuse.
            libc::madvise(address as *mut _, bytes as usize, libc::MADV_HUGEPAGE);
            Ok(address)
        }
    }

    unsafe fn release(&mut self, address: u64, bytes: u64) -> Result<()> {
        // SAFETY: the slab is ours and unused.
        unsafe {
            if self.windowed {
                return map(Some(address), bytes, PROT_NONE).map(drop);
            }
            let status = libc::munmap(address as *mut _, bytes as usize);
            ensure!(status == 0, Backend, "munmap failed: {}", std::io::Error::last_os_error());
        }
        Ok(())
    }
}

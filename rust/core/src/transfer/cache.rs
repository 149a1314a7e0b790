//! Keeps the processor's caches out of the bus's way.

/// Starts to load the first of some bytes that a GPU has just written, while the call that copies them is set up.
pub fn prefetch(address: u64, bytes: u64) {
    for line in (address..address + bytes.min(4096)).step_by(64) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and every x86-64 processor has it.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(line as *const i8)
        };
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }
}

/// Copies straight to memory. Lines that sit dirty in a core's own cache are read by a GPU at half speed, and are
/// slow for the next core that writes them.
///
/// # Safety
/// Both ranges must be valid for `bytes` and disjoint, and `to` must be aligned to 16 bytes.
pub unsafe fn copy_past(to: *mut u8, from: *const u8, bytes: usize) {
    let streamed = if cfg!(target_arch = "x86_64") { bytes & !15 } else { 0 };
    // SAFETY: the caller's promise. Every x86-64 processor has these instructions, and the fence orders the
    // stores before whatever tells the GPU to read them.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            for at in (0..streamed).step_by(16) {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
            _mm_sfence();
        }
        std::ptr::copy_nonoverlapping(from.add(streamed), to.add(streamed), bytes - streamed);
    }
}

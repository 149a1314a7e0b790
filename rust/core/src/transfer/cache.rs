//! Keeps the processor's caches out of the bus's way.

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

//! Vector registers behind one trait, for loops that need masks. The compiler makes none of its own, and turns
//! loops over small arrays into scatters.

use super::Real;
use std::ops::Range;

/// A register of `T`s. Every method needs the CPU to have such registers, and `load` and `store` need the lanes of
/// their mask, and no others, to be valid memory.
pub trait Register<T>: Copy {
    const LANES: usize;
    /// A choice of lanes.
    type Mask: Copy;

    /// The lanes whose bits are set.
    unsafe fn mask(bits: u32) -> Self::Mask;
    unsafe fn splat(value: T) -> Self;
    unsafe fn load(from: *const T, mask: Option<Self::Mask>) -> Self;
    unsafe fn store(self, to: *mut T, mask: Option<Self::Mask>);
    /// `self + a b` in the lanes of the mask, and `self` in the others.
    unsafe fn add_product(self, a: Self, b: Self, mask: Option<Self::Mask>) -> Self;
    unsafe fn sum(self) -> T;

    /// The lanes that are in `rows`, where lane 0 is the row `first`.
    #[inline(always)]
    unsafe fn among(rows: &Range<usize>, first: usize) -> Option<Self::Mask> {
        let below = |row: usize| (1u32 << row.saturating_sub(first).min(Self::LANES)) - 1;
        // SAFETY: the caller's promise.
        Some(unsafe { Self::mask(below(rows.end) & !below(rows.start)) })
    }
}

/// The registers that hold this type.
pub trait Registers: Sized {
    #[cfg(target_arch = "x86_64")]
    type Avx512: Register<Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Register<Self>;
}

/// Calls `kernel::<T, R, ..>(..)`, which must be `#[inline(always)]`, with the widest register `R` that the CPU has.
macro_rules! widest {
    ($kernel:ident::<$t:ident $(, $constant:tt)*>($($argument:expr),*)) => {
        match () {
            #[cfg(target_arch = "x86_64")]
            () if is_x86_feature_detected!("avx512f") => super::simd::x86::with_avx512(
                #[inline(always)]
                || $kernel::<$t, $t::Avx512 $(, $constant)*>($($argument),*),
            ),
            #[cfg(target_arch = "x86_64")]
            () if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") => super::simd::x86::with_avx2(
                #[inline(always)]
                || $kernel::<$t, $t::Avx2 $(, $constant)*>($($argument),*),
            ),
            () => $kernel::<$t, [$t; 4] $(, $constant)*>($($argument),*),
        }
    };
}
pub(super) use widest;

/// Calls `check::<T, R>()` for both types, with each register that the CPU has.
#[cfg(test)]
macro_rules! with_each_register {
    ($check:ident) => {
        $check::<f32, [f32; 4]>();
        $check::<f64, [f64; 4]>();
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
            if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
                $check::<f32, __m256>();
                $check::<f64, __m256d>();
            }
            if is_x86_feature_detected!("avx512f") {
                $check::<f32, __m512>();
                $check::<f64, __m512d>();
            }
        }
    };
}
#[cfg(test)]
pub(super) use with_each_register;

/// For any CPU.
impl<T: Real> Register<T> for [T; 4] {
    const LANES: usize = 4;
    type Mask = u32;

    #[inline(always)]
    unsafe fn mask(bits: u32) -> u32 {
        bits
    }

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn load(from: *const T, mask: Option<u32>) -> Self {
        // SAFETY: the caller's promise.
        let read = |lane| unsafe { *from.wrapping_add(lane) };
        std::array::from_fn(|lane| if has(mask, lane) { read(lane) } else { T::zero() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T, mask: Option<u32>) {
        // SAFETY: the caller's promise.
        (0..4)
            .filter(|&lane| has(mask, lane))
            .for_each(|lane| unsafe { *to.wrapping_add(lane) = self[lane] });
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self, mask: Option<u32>) -> Self {
        std::array::from_fn(|lane| if has(mask, lane) { self[lane] + a[lane] * b[lane] } else { self[lane] })
    }

    #[inline(always)]
    unsafe fn sum(self) -> T {
        (self[0] + self[2]) + (self[1] + self[3])
    }
}

#[inline(always)]
fn has(mask: Option<u32>, lane: usize) -> bool {
    mask.is_none_or(|bits| bits >> lane & 1 != 0)
}

#[cfg(not(target_arch = "x86_64"))]
impl<T> Registers for T {}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use super::{Register, Registers};
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512f")]
    pub fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[target_feature(enable = "avx2,fma")]
    pub fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    impl Registers for f32 {
        type Avx512 = __m512;
        type Avx2 = __m256;
    }

    impl Registers for f64 {
        type Avx512 = __m512d;
        type Avx2 = __m256d;
    }

    macro_rules! registers {
        ($(
            $register:ty = [$t:ty; $lanes:literal], $mask:ty, $splat:ident, $load:ident, $store:ident, $fma:ident,
            |$bits:ident, $at:ident, $m:ident, $v:ident, $new:ident| {
                mask: $make:expr, load: $load_some:expr, store: $store_some:expr, blend: $blend:expr, sum: $sum:expr,
            }
        )*) => {$(
            impl Register<$t> for $register {
                const LANES: usize = $lanes;
                type Mask = $mask;

                #[inline(always)]
                #[allow(unused_unsafe, reason = "some masks are plain numbers")]
                unsafe fn mask($bits: u32) -> $mask {
                    // SAFETY: the caller's promise.
                    unsafe { $make }
                }

                #[inline(always)]
                unsafe fn splat(value: $t) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { $splat(value) }
                }

                #[inline(always)]
                unsafe fn load($at: *const $t, mask: Option<$mask>) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { if let Some($m) = mask { $load_some } else { $load($at) } }
                }

                #[inline(always)]
                unsafe fn store(self, $at: *mut $t, mask: Option<$mask>) {
                    let $v = self;
                    // SAFETY: the caller's promise.
                    unsafe { if let Some($m) = mask { $store_some } else { $store($at, $v) } }
                }

                #[inline(always)]
                unsafe fn add_product(self, a: Self, b: Self, mask: Option<$mask>) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let ($v, $new) = (self, $fma(a, b, self));
                        if let Some($m) = mask { $blend } else { $new }
                    }
                }

                #[inline(always)]
                unsafe fn sum(self) -> $t {
                    let $v = self;
                    // SAFETY: the caller's promise.
                    unsafe { $sum }
                }
            }
        )*};
    }

    registers! {
        __m512 = [f32; 16], __mmask16, _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_fmadd_ps,
        |bits, at, mask, v, new| {
            mask: bits as u16,
            load: _mm512_maskz_loadu_ps(mask, at),
            store: _mm512_mask_storeu_ps(at, mask, v),
            blend: _mm512_mask_blend_ps(mask, v, new),
            sum: _mm512_reduce_add_ps(v),
        }
        __m512d = [f64; 8], __mmask8, _mm512_set1_pd, _mm512_loadu_pd, _mm512_storeu_pd, _mm512_fmadd_pd,
        |bits, at, mask, v, new| {
            mask: bits as u8,
            load: _mm512_maskz_loadu_pd(mask, at),
            store: _mm512_mask_storeu_pd(at, mask, v),
            blend: _mm512_mask_blend_pd(mask, v, new),
            sum: _mm512_reduce_add_pd(v),
        }
        __m256 = [f32; 8], __m256i, _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_fmadd_ps,
        |bits, at, mask, v, new| {
            mask: _mm256_sllv_epi32(_mm256_set1_epi32(bits as i32), _mm256_set_epi32(24, 25, 26, 27, 28, 29, 30, 31)),
            load: _mm256_maskload_ps(at, mask),
            store: _mm256_maskstore_ps(at, mask, v),
            blend: _mm256_blendv_ps(v, new, _mm256_castsi256_ps(mask)),
            sum: std::mem::transmute::<__m128, [f32; 4]>(
                _mm_add_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps::<1>(v))
            ).sum(),
        }
        __m256d = [f64; 4], __m256i, _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_fmadd_pd,
        |bits, at, mask, v, new| {
            mask: _mm256_sllv_epi64(_mm256_set1_epi64x(bits.into()), _mm256_set_epi64x(60, 61, 62, 63)),
            load: _mm256_maskload_pd(at, mask),
            store: _mm256_maskstore_pd(at, mask, v),
            blend: _mm256_blendv_pd(v, new, _mm256_castsi256_pd(mask)),
            sum: std::mem::transmute::<__m256d, [f64; 4]>(v).sum(),
        }
    }
}

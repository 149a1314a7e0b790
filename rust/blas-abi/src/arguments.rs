//! How each interface passes each type. Fortran passes everything by pointer, and its options are letters.

use ferrule_core::element::DataType;
use std::ffi::c_int;

/// `f32` or `f64`.
pub trait Real: num_traits::Float + From<f32> + Into<f64> {
    const DTYPE: DataType;
}

impl Real for f32 {
    const DTYPE: DataType = DataType::Float32;
}

impl Real for f64 {
    const DTYPE: DataType = DataType::Float64;
}

/// The position of a bad argument in the Fortran routine, from 1. CBLAS's layout comes before those, at 0.
pub struct Bad(pub c_int);

pub type Checked<T> = Result<T, Bad>;

pub trait Argument {
    type Fortran;
    type C;

    /// # Safety
    /// A scalar's pointer must be valid.
    unsafe fn from_fortran(passed: Self::Fortran) -> Self;
    fn from_c(passed: Self::C) -> Self;
}

macro_rules! scalars {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            type Fortran = *const Self;
            type C = Self;

            unsafe fn from_fortran(passed: *const Self) -> Self {
                // SAFETY: the caller's promise.
                unsafe { *passed }
            }

            fn from_c(passed: Self) -> Self {
                passed
            }
        }
    )*};
}

scalars!(i32, f32, f64);

macro_rules! arrays {
    ($($type:ty),*) => {$(
        impl<T> Argument for $type {
            type Fortran = Self;
            type C = Self;

            unsafe fn from_fortran(passed: Self) -> Self {
                passed
            }

            fn from_c(passed: Self) -> Self {
                passed
            }
        }
    )*};
}

arrays!(*const T, *mut T);

/// Each option is a choice of two, spelt as a letter or as a value of a CBLAS enum.
macro_rules! options {
    ($($name:ident.$question:ident { $($letter:literal | $code:literal => $answer:literal),* })*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name(Option<bool>);

        impl $name {
            pub fn $question(self, position: c_int) -> Checked<bool> {
                self.0.ok_or(Bad(position))
            }
        }

        impl Argument for $name {
            type Fortran = *const u8;
            type C = c_int;

            // The string's hidden length is never read, since not every caller passes it.
            unsafe fn from_fortran(passed: *const u8) -> Self {
                // SAFETY: the caller's promise.
                let letter = unsafe { *passed }.to_ascii_uppercase();
                Self(match letter { $($letter => Some($answer),)* _ => None })
            }

            fn from_c(passed: c_int) -> Self {
                Self(match passed { $($code => Some($answer),)* _ => None })
            }
        }
    )*};
}

options! {
    Trans.is_transposed { b'N' | 111 => false, b'T' | 112 => true, b'C' | 113 => true }
    Uplo.is_lower { b'U' | 121 => false, b'L' | 122 => true }
    Diag.is_unit { b'N' | 131 => false, b'U' | 132 => true }
    Side.is_right { b'L' | 141 => false, b'R' | 142 => true }
}

/// What a routine of level 1 returns, in each interface.
pub trait Returned {
    type Fortran;
    type C;
    /// The result of a call that panicked.
    const FAILED: Self;

    fn to_fortran(self) -> Self::Fortran;
    fn to_c(self) -> Self::C;
}

macro_rules! returned_as_they_are {
    ($($type:ty = $failed:expr),*) => {$(
        impl Returned for $type {
            type Fortran = Self;
            type C = Self;
            const FAILED: Self = $failed;

            fn to_fortran(self) -> Self {
                self
            }

            fn to_c(self) -> Self {
                self
            }
        }
    )*};
}

returned_as_they_are!(() = (), f32 = f32::NAN, f64 = f64::NAN);

/// An index from 0, or -1 for none.
pub struct Index(pub i64);

impl Returned for Index {
    type Fortran = c_int;
    type C = usize;
    const FAILED: Self = Self(-1);

    fn to_fortran(self) -> c_int {
        self.0 as c_int + 1
    }

    fn to_c(self) -> usize {
        self.0.max(0) as usize
    }
}

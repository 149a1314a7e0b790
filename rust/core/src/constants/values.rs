//! Turns a caller's values into the bits of a constant.

use crate::Result;
use crate::element::{DataType, Run, Scalar, convert};
use crate::transfer::{Direction, HostMemory, Span};
use smallvec::SmallVec;

/// Aligned bytes, on the stack while they are few.
struct Scratch(SmallVec<[u64; 32]>);

impl Scratch {
    #[inline]
    fn reserve(&mut self, bytes: u64) -> Result<*mut u8> {
        let reserved = self.0.try_reserve_exact(bytes.div_ceil(8) as usize);
        reserved.map_err(|_| no_room(bytes))?;
        Ok(self.0.as_mut_ptr().cast())
    }
}

pub fn no_room(bytes: u64) -> crate::Error {
    error!(OutOfMemory, "the host has no room for a constant of {bytes} bytes")
}

/// Calls `then` with a private copy of `values`.
pub fn with_copy<T>(values: &dyn HostMemory, then: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let (mut scratch, bytes) = (Scratch(SmallVec::new()), values.bytes());
    let copy = scratch.reserve(bytes)?;
    // SAFETY: the scratch has room for `bytes`, and they are written before they are read.
    then(unsafe {
        values.copy(Direction::Read, Span::contiguous(0, bytes), copy)?;
        std::slice::from_raw_parts(copy, bytes as usize)
    })
}

/// Calls `then` with `values`, which are of the type `source`, as elements of `dtype`.
pub fn with_cast<T>(
    values: &[u8],
    source: DataType,
    dtype: DataType,
    then: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    if !dtype.is_float() {
        check_range(values, source, dtype)?;
    }
    let (mut scratch, length) = (Scratch(SmallVec::new()), values.len() as u64 / source.size());
    let bits = scratch.reserve(length * dtype.size())?;
    // SAFETY: the scratch has room for `length` elements, and they are written before they are read.
    then(unsafe {
        convert(Run::packed(dtype, bits as u64), Run::packed(source, values.as_ptr() as u64), length);
        std::slice::from_raw_parts(bits, (length * dtype.size()) as usize)
    })
}

fn check_range(given: &[u8], source: DataType, dtype: DataType) -> Result<()> {
    for (index, bytes) in given.chunks_exact(source.size() as usize).enumerate() {
        let value = Scalar::read(source, bytes);
        ensure!(dtype.holds(value), Argument, "{dtype} cannot hold {value}, the value at index {index}");
    }
    Ok(())
}

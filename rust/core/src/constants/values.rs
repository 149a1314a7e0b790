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

/// Calls `then` with a private copy of `values` as elements of `dtype`.
#[inline]
pub fn with_bits<T>(
    values: &dyn HostMemory,
    dtype: DataType,
    then: impl FnOnce(&[u8]) -> Result<T>,
) -> Result<T> {
    let (source, bytes) = (values.element().unwrap_or(dtype), values.bytes());
    let (mut first, mut second) = (Scratch(SmallVec::new()), Scratch(SmallVec::new()));
    let given = first.reserve(bytes)?;
    // SAFETY: the scratch has room for `bytes`, and they are written before they are read.
    let given = unsafe {
        values.copy(Direction::Read, Span::contiguous(0, bytes), given)?;
        std::slice::from_raw_parts(given, bytes as usize)
    };
    if source == dtype {
        return then(given);
    }
    if !dtype.is_float() {
        check_range(given, source, dtype)?;
    }
    let length = bytes / source.size();
    let bits = second.reserve(length * dtype.size())?;
    // SAFETY: as above, for the second scratch.
    then(unsafe {
        convert(Run::packed(dtype, bits as u64), Run::packed(source, given.as_ptr() as u64), length);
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

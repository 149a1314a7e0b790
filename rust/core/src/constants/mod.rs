//! Read-only arrays, shared by all who ask a device for the same type and bits.

mod cache;
mod space;
mod values;

use crate::array::Slice;
use crate::device::Device;
use crate::element::DataType;
use crate::memory::{Buffer, Pool};
use crate::stream::Stream;
use crate::transfer::{self, HostMemory, RawMemory};
use crate::{Arc, Result};
use cache::{BOOKKEEPING, Cache, Key};
pub use cache::{CacheStats, Constant};
use parking_lot::Mutex;
use std::collections::HashMap;

/// Constants up to this many bytes are packed in the constant space.
const SMALL: u64 = 4096;
/// The most that may be moved to the constant space between two purges, bookkeeping included.
const MOVED_LIMIT: u64 = 16 << 20;

/// The constants of one device. Their memory counts towards its limit, but not as live.
pub struct Constants {
    device: &'static Device,
    space: Pool,
    cache: Cache,
    moved: Mutex<Moved>,
}

/// The constants that were given out as bare addresses, by their type and bits.
#[derive(Default)]
struct Moved {
    constants: HashMap<(DataType, Vec<u8>), Constant>,
    bytes: u64,
}

impl Constants {
    pub(crate) fn new(device: &'static Device) -> Self {
        let limit = (device.properties().total_memory / 64).min(256 << 20);
        Self { device, space: space::pool(device), cache: Cache::new(limit), moved: Mutex::default() }
    }

    /// The constant that holds `values` as `dtype`. A miss uploads on `stream`.
    pub fn get(stream: &'static Stream, values: &dyn HostMemory, dtype: DataType) -> Result<Constant> {
        let source = values.element().unwrap_or(dtype);
        values::with_copy(values, |bytes| Self::of_bytes(stream, source, bytes, dtype))
    }

    /// As [`get`](Self::get), from the little-endian bytes of values of the type `source`.
    #[inline]
    pub fn of_bytes(
        stream: &'static Stream,
        source: DataType,
        values: &[u8],
        dtype: DataType,
    ) -> Result<Constant> {
        let this = stream.device().constants();
        this.device.check_health()?;
        let intern = |bits: &[u8]| this.intern(stream, this.cache.key(dtype, bits));
        if source == dtype { intern(values) } else { values::with_cast(values, source, dtype, intern) }
    }

    /// The constant, on the stream's device, that holds the present contents of an array on any device.
    pub fn relocate(stream: &'static Stream, array: Slice<'_>) -> Result<Constant> {
        let this = stream.device().constants();
        this.intern(stream, this.cache.key(array.buffer().dtype(), &this.contents(stream, array)?))
    }

    /// Keeps the present contents of an array on the stream's device until the next purge, and returns their
    /// address, which any stream may read at once. Equal contents share one place.
    pub fn keep(stream: &'static Stream, array: Slice<'_>) -> Result<u64> {
        let (this, bytes) = (stream.device().constants(), array.bytes());
        let full = |used| {
            error!(
                OutOfMemory,
                "the constant space has no room for {bytes} bytes: {used} of {MOVED_LIMIT} are used; purgeConstants empties it"
            )
        };
        let (used, charge) = (this.moved.lock().bytes, bytes + BOOKKEEPING);
        if charge > MOVED_LIMIT {
            return Err(full(used));
        }
        let key = (array.buffer().dtype(), this.contents(stream, array)?);
        let constant = this.intern(stream, this.cache.key(key.0, &key.1))?;
        this.device.checked(|| constant.buffer().usage().wait(false))?;
        let moved = &mut *this.moved.lock();
        if let Some(known) = moved.constants.get(&key) {
            return Ok(known.buffer().address());
        } else if moved.bytes + charge > MOVED_LIMIT {
            return Err(full(moved.bytes));
        }
        moved.bytes += charge;
        Ok(moved.constants.entry(key).or_insert(constant).buffer().address())
    }

    fn contents(&self, stream: &'static Stream, array: Slice<'_>) -> Result<Vec<u8>> {
        self.device.check_health()?;
        let (device, mut bits) = (array.buffer().device(), Vec::new());
        bits.try_reserve_exact(array.bytes() as usize).map_err(|_| values::no_room(array.bytes()))?;
        bits.resize(array.bytes() as usize, 0);
        let stream = if device == self.device { stream } else { device.default_stream()? };
        transfer::download(stream, array, &RawMemory::target(&mut bits)).map(|()| bits)
    }

    #[inline]
    fn intern(&'static self, stream: &'static Stream, key: Key<'_>) -> Result<Constant> {
        match self.cache.find(&key) {
            Some(constant) => Ok(constant),
            // No lock is held for the upload: running out of memory evicts from this very cache.
            None => Ok(self.cache.insert(&key, self.upload(stream, key.dtype, key.bits)?)),
        }
    }

    fn upload(&'static self, stream: &'static Stream, dtype: DataType, bits: &[u8]) -> Result<Arc<Buffer>> {
        let bytes = bits.len() as u64;
        let pool = if bytes <= SMALL { &self.space } else { &self.device.memory().device };
        let mut buffer = Buffer::allocate_from(pool, stream, dtype, bytes / dtype.size())?;
        transfer::upload(stream, Slice::whole(&buffer), &RawMemory::source(bits))?;
        Buffer::freeze(&mut buffer);
        Ok(buffer)
    }

    /// The cache's figures.
    pub fn stats(&self) -> CacheStats {
        self.cache.stats()
    }

    /// Sets the most bytes that the cache may hold, and evicts down to it.
    pub fn set_limit(&self, bytes: u64) {
        self.cache.set_limit(bytes);
    }

    /// Empties the cache and the constant space, and frees what nobody holds.
    pub fn purge(&self) -> Result<()> {
        let moved = std::mem::take(&mut *self.moved.lock());
        // Work that was given a bare address left no mark on its buffer.
        if moved.bytes > 0 {
            self.device.synchronize()?;
        }
        drop(moved);
        self.cache.evict_all();
        self.device.checked(|| self.trim())
    }

    /// Empties the cache to make room. False if it was empty.
    pub(crate) fn evict_all(&self) -> bool {
        self.cache.evict_all()
    }

    /// Gives the constant space's idle slabs back to the device's pool.
    pub(crate) fn trim(&self) -> Result<()> {
        self.space.trim()
    }
}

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
use cache::{Cache, Key};
pub use cache::{CacheStats, Constant};

/// Constants up to this many bytes are packed in the constant space.
const SMALL: u64 = 4096;

/// The constants of one device. Their memory counts towards its limit, but not as live.
pub struct Constants {
    device: &'static Device,
    space: Pool,
    cache: Cache,
}

impl Constants {
    pub(crate) fn new(device: &'static Device) -> Self {
        let limit = (device.properties().total_memory / 64).min(256 << 20);
        Self { device, space: space::pool(device), cache: Cache::new(limit) }
    }

    /// The constant that holds `values` as `dtype`. A miss uploads on `stream`.
    #[inline]
    pub fn get(stream: &'static Stream, values: &dyn HostMemory, dtype: DataType) -> Result<Constant> {
        let this = stream.device().constants();
        this.device.check_health()?;
        values::with_bits(values, dtype, |bits| this.intern(stream, this.cache.key(dtype, bits)))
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

    /// Empties the cache, and frees what nobody holds.
    pub fn purge(&self) -> Result<()> {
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

//! The constant cache.

use crate::host::Untyped;
use ferrule_core::constants::Constants;
use ferrule_core::device::Device;
use ferrule_core::element::DataType;
use ferrule_core::handle::Resource;
use ferrule_core::stream::Stream;

natives! {
    fn getConstantBuffer(stream: &'static Stream, values: Untyped, element: DataType, length: u64, dtype: DataType) -> Resource {
        // SAFETY: each of the Java overloads passes its array with that array's own type and length.
        Constants::get(stream, &unsafe { values.of(element, length) }, dtype).map(Resource::Constant)
    }

    fn constantStats(device: &'static Device) -> Vec<u64> {
        let stats = device.constants().stats();
        Ok(vec![stats.bytes, stats.entries, stats.limit, stats.hits, stats.misses, stats.evictions])
    }

    fn setCacheLimit(device: &'static Device, bytes: u64) -> () {
        device.constants().set_limit(bytes);
        Ok(())
    }

    fn purgeConstants(device: &'static Device) -> () {
        device.constants().purge()
    }
}

//! The constant cache.

use crate::host::Untyped;
use ferrule_core::array::Slice;
use ferrule_core::constants::Constants;
use ferrule_core::device::Device;
use ferrule_core::element::DataType;
use ferrule_core::handle::Resource;
use ferrule_core::stream::Sink;

natives! {
    fn getConstantBuffer(sink: Sink<'_>, values: Untyped, element: DataType, length: u64, dtype: DataType) -> Resource {
        // SAFETY: each of the Java overloads passes its array with that array's own type and length.
        Constants::get(sink.stream(), &unsafe { values.of(element, length) }, dtype).map(Resource::Constant)
    }

    fn moveToConstantSpace(sink: Sink<'_>, array: Slice<'_>) -> u64 {
        Constants::keep(sink.live()?, array)
    }

    fn relocateConstantSpace(sink: Sink<'_>, array: Slice<'_>) -> Resource {
        Constants::relocate(sink.live()?, array).map(Resource::Constant)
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

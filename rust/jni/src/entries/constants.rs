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

    fn getConstantBuffer(
        sink: Sink<'_>, element: DataType, length: u64, dtype: DataType,
        w0: i64, w1: i64, w2: i64, w3: i64, w4: i64, w5: i64, w6: i64, w7: i64
    ) -> Resource {
        let bytes = [w0, w1, w2, w3, w4, w5, w6, w7].map(i64::to_le_bytes);
        let values = &bytes.as_flattened()[..(length * element.size()) as usize];
        Constants::of_bytes(sink.stream(), element, values, dtype).map(Resource::Constant)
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

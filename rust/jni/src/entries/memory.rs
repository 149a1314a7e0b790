//! Allocation, ownership and the pools.

use crate::arguments::Bits;
use crate::results::Window;
use ferrule_core::array::Slice;
use ferrule_core::device::Device;
use ferrule_core::element::DataType;
use ferrule_core::handle::{self, Resource};
use ferrule_core::memory::{self, Buffer, Deleter, Space};
use ferrule_core::stream::{Sink, Stream};

natives! {
    fn allocate(sink: Sink<'_>, space: Space, dtype: DataType, length: u64) -> Resource {
        Buffer::allocate(sink.stream(), space, dtype, length).map(Resource::Buffer)
    }

    fn wrap(sink: Sink<'_>, address: Bits, dtype: DataType, length: u64, deleter: Option<Deleter>) -> Resource {
        // SAFETY: this is one of the API's unchecked doors, and its Javadoc passes the duty on.
        unsafe { Buffer::wrap(sink.stream(), address.0, dtype, length, deleter) }.map(Resource::Buffer)
    }

    fn release(array: Bits) -> u64 {
        let held = handle::hold(array.0, "array")?;
        Buffer::release(held.buffer()?, || handle::close(array.0).then_some(()).ok_or_else(|| error!(State, "the array is closed")))
    }

    fn freeAddress(device: &'static Device, address: Bits) -> () {
        device.memory().free_released(address.0)
    }

    fn ownership(array: Slice<'_>) -> usize {
        Ok(array.buffer().ownership() as usize)
    }

    fn isReadOnly(array: Slice<'_>) -> bool {
        Ok(array.buffer().is_read_only())
    }

    fn address(array: Slice<'_>) -> u64 {
        Ok(array.address())
    }

    fn retain(array: Slice<'_>) -> Resource {
        Ok(Resource::Buffer(array.buffer().clone()))
    }

    fn window(array: Slice<'_>) -> Window {
        ensure!(array.buffer().is_on_host(), Unsupported, "the memory is not on the host");
        array.buffer().wait()?;
        Ok(Window { address: array.address(), bytes: array.bytes() })
    }

    fn synchronizeArray(_stream: &'static Stream, array: Slice<'_>) -> () {
        array.buffer().wait()
    }

    fn stats(device: &'static Device, space: Space) -> Vec<u64> {
        let (stats, overhead) = (device.memory().stats(space), device.memory().overhead(space));
        Ok(vec![stats.live, stats.peak_live, stats.reserved, stats.peak_reserved, stats.limit, stats.allocations, stats.frees, overhead])
    }

    fn grown(device: &'static Device, space: Space) -> u64 {
        Ok(device.memory().grown(space))
    }

    fn setDeviceLimit(device: &'static Device, bytes: u64) -> () {
        memory::set_limit(device, bytes)
    }

    fn trim(device: &'static Device) -> () {
        device.trim()
    }
}

//! Textures and CUDA arrays.

use ferrule_core::array::{Slice, View};
use ferrule_core::device::Device;
use ferrule_core::element::DataType;
use ferrule_core::handle::Resource;
use ferrule_core::kernel::{self, Sampling, Texel, Texture, TextureArray};
use ferrule_core::stream::Sink;

natives! {
    fn bindLinear(sink: Sink<'_>, array: Slice<'_>, channels: u64, sampling: Sampling) -> Resource {
        Texture::linear(sink.stream(), array, channels, sampling).map(Resource::of)
    }

    fn bindPitched(sink: Sink<'_>, image: View<'_>, channels: u64, sampling: Sampling) -> Resource {
        Texture::pitched(sink.stream(), image, channels, sampling).map(Resource::of)
    }

    fn bind(sink: Sink<'_>, array: &TextureArray, sampling: Sampling) -> Resource {
        Texture::of_array(sink.stream(), array, sampling).map(Resource::of)
    }

    fn pitchedColumns(device: &'static Device, dtype: DataType, columns: u64) -> u64 {
        kernel::pitched_columns(device, dtype, columns)
    }

    fn newArray(sink: Sink<'_>, dtype: DataType, channels: u64, dimensions: u64, width: u64, height: u64, depth: u64) -> Resource {
        let extents = &[width, height, depth][..dimensions as usize];
        TextureArray::new(sink.stream(), Texel { dtype, channels }, extents).map(Resource::of)
    }

    fn copyTexels(sink: Sink<'_>, array: &TextureArray, packed: Slice<'_>, into_array: bool) -> () {
        array.copy(sink, packed, into_array)
    }
}

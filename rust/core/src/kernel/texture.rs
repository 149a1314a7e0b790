//! Textures, and the CUDA arrays that they can be bound to. What the hardware would refuse, or would silently
//! do otherwise than asked, is refused here with the limit.

use super::{AddressMode, Sampling, Texel, backend};
use crate::array::{Slice, View};
use crate::backend::{Op, Texels, TextureLimits};
use crate::device::Device;
use crate::element::DataType::{self, Float16, Float32, Int8, Int16, Int32, Uint8};
use crate::memory::Buffer;
use crate::stream::{Sink, Stream, Use};
use crate::{Arc, Result};

/// A texture object, which keeps its memory alive.
pub struct Texture {
    pub(super) object: Arc<Buffer>,
    pub(super) memory: Arc<Buffer>,
}

/// Texels of one to three dimensions, in the GPU's own layout.
pub struct TextureArray {
    object: Arc<Buffer>,
    texel: Texel,
    extents: [u64; 3],
    dimensions: usize,
}

impl Texel {
    pub(crate) fn bytes(self) -> u64 {
        self.dtype.size() * self.channels
    }

    fn limits(self, device: &Device) -> Result<TextureLimits> {
        let (backend, Self { dtype, channels }) = (backend(device)?, self);
        let supported = matches!(dtype, Uint8 | Int8 | Int16 | Int32 | Float16 | Float32);
        ensure!(
            supported,
            Unsupported,
            "a texture is UINT8, INT8, INT16, INT32, FLOAT16 or FLOAT32, not {dtype}"
        );
        ensure!(matches!(channels, 1 | 2 | 4), Argument, "a texture has 1, 2 or 4 channels, not {channels}");
        device.checked(|| backend.texture_limits(self))
    }

    fn count_in(self, elements: u64) -> Result<u64> {
        let channels = self.channels;
        ensure!(
            elements.is_multiple_of(channels),
            Argument,
            "{elements} elements are not whole texels of {channels} channels"
        );
        Ok(elements / channels)
    }
}

impl Sampling {
    /// The hardware samples axes that a texture lacks too, and a border there would halve every filtered value.
    fn for_axes(mut self, count: usize) -> Self {
        self.address_modes[count..].fill(AddressMode::Clamp);
        self
    }
}

fn check_extents(extents: &[u64], limits: &[u64]) -> Result<()> {
    for ((name, extent), limit) in ["width", "height", "depth"].iter().zip(extents).zip(limits) {
        ensure!(
            (1..=*limit).contains(extent),
            Argument,
            "the {name} is {extent} texels, but must be from 1 to {limit}"
        );
    }
    Ok(())
}

/// The least number of elements, from `columns` up, at which the rows of a pitched texture may be spaced.
pub fn pitched_columns(device: &Device, dtype: DataType, columns: u64) -> Result<u64> {
    let alignment = Texel { dtype, channels: 1 }.limits(device)?.pitch_alignment;
    Ok(dtype.bytes(columns)?.next_multiple_of(alignment) / dtype.size())
}

impl Texture {
    /// Binds to linear memory, which is read by index.
    pub fn linear(
        stream: &'static Stream,
        array: Slice<'_>,
        channels: u64,
        sampling: Sampling,
    ) -> Result<Self> {
        let texel = Texel { dtype: array.view().dtype(), channels };
        let limits = texel.limits(stream.device())?;
        let width = texel.count_in(array.length())?;
        check_extents(&[width], &[limits.linear])?;
        let plain = !sampling.linear
            && !sampling.normalized_coordinates
            && sampling.address_modes[0] == AddressMode::Clamp;
        ensure!(
            plain,
            Argument,
            "linear memory is read by index, with no filter, address mode or normalised coordinates"
        );
        check_aligned(array.address(), &limits)?;
        Self::bind(
            stream,
            array.buffer(),
            Texels::Linear { address: array.address(), width },
            texel,
            sampling,
        )
    }

    /// Binds to a row-major matrix, each of whose rows is a row of texels.
    pub fn pitched(
        stream: &'static Stream,
        image: View<'_>,
        channels: u64,
        sampling: Sampling,
    ) -> Result<Self> {
        let (grid, texel) = (image.grid, Texel { dtype: image.dtype(), channels });
        let limits = texel.limits(stream.device())?;
        let (width, height, (step, most)) =
            (texel.count_in(grid.columns)?, grid.rows, (limits.pitch_alignment, limits.pitched[2]));
        check_extents(&[width, height], &limits.pitched)?;
        ensure!(grid.column_stride == 1 && grid.row_stride > 0, Argument, "the matrix must be row-major");
        let pitch_bytes = match height {
            1 => (width * texel.bytes()).next_multiple_of(step),
            _ => grid.row_stride as u64 * grid.dtype.size(),
        };
        let fits = pitch_bytes.is_multiple_of(step) && pitch_bytes <= most;
        ensure!(
            fits,
            Argument,
            "the rows are {pitch_bytes} bytes apart, but must be a multiple of {step}, up to {most}"
        );
        check_aligned(grid.address, &limits)?;
        Self::bind(
            stream,
            image.buffer,
            Texels::Pitched { address: grid.address, width, height, pitch_bytes },
            texel,
            sampling.for_axes(2),
        )
    }

    /// Binds to a CUDA array.
    pub fn of_array(stream: &'static Stream, array: &TextureArray, sampling: Sampling) -> Result<Self> {
        Self::bind(
            stream,
            &array.object,
            Texels::Array(array.object.address()),
            array.texel,
            sampling.for_axes(array.dimensions),
        )
    }

    fn bind(
        stream: &'static Stream,
        memory: &Arc<Buffer>,
        texels: Texels,
        texel: Texel,
        sampling: Sampling,
    ) -> Result<Self> {
        let (device, backend, dtype) = (stream.device(), backend(stream.device())?, texel.dtype);
        memory.check_on(stream, "the array")?;
        let repeats =
            sampling.address_modes.iter().any(|mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror));
        ensure!(
            !repeats || sampling.normalized_coordinates,
            Argument,
            "WRAP and MIRROR need normalised coordinates"
        );
        let small_integer = matches!(dtype, Uint8 | Int8 | Int16);
        ensure!(
            small_integer || !sampling.normalized_values,
            Argument,
            "only 8-bit and 16-bit integers can be normalised, not {dtype}"
        );
        let read_as_float = dtype.is_float() || sampling.normalized_values;
        ensure!(
            read_as_float || !sampling.linear,
            Argument,
            "a linear filter needs floating-point or normalised values, not plain {dtype}"
        );
        // SAFETY: the texels are the checked ones of `memory`, which the texture keeps.
        let object = device.with_relief(|| unsafe { backend.new_texture(texels, texel, sampling) })?;
        Ok(Self { object: Buffer::standing_for(stream, object), memory: memory.clone() })
    }
}

fn check_aligned(address: u64, &TextureLimits { alignment, .. }: &TextureLimits) -> Result<()> {
    let past = address % alignment;
    ensure!(
        past == 0,
        Argument,
        "a texture must start at a multiple of {alignment} bytes, but this starts {past} past one"
    );
    Ok(())
}

impl TextureArray {
    /// An uninitialised array, by its width, its height and its depth, as far as it has them.
    pub fn new(stream: &'static Stream, texel: Texel, extents: &[u64]) -> Result<Self> {
        let (device, backend) = (stream.device(), backend(stream.device())?);
        ensure!(
            (1..=3).contains(&extents.len()),
            Argument,
            "a texture has 1 to 3 dimensions, not {}",
            extents.len()
        );
        check_extents(extents, &texel.limits(device)?.arrays[extents.len() - 1])?;
        let object =
            Buffer::standing_for(stream, device.with_relief(|| backend.new_texture_array(texel, extents))?);
        Ok(Self {
            object,
            texel,
            extents: std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1)),
            dimensions: extents.len(),
        })
    }

    /// Queues a copy of all the texels from `packed`, or to it, where the width varies fastest after the channel.
    pub fn copy(&self, sink: Sink<'_>, packed: Slice<'_>, into_array: bool) -> Result<()> {
        self.object.check_on(sink.stream(), "the texture array")?;
        packed.buffer().check_on(sink.stream(), "the array")?;
        let ([width, height, depth], Texel { dtype, channels }) = (self.extents, self.texel);
        let (wanted, given) =
            ((width * height * depth * channels, dtype), (packed.length(), packed.view().dtype()));
        ensure!(
            given == wanted,
            Argument,
            "the texture array has {} elements of {dtype}, but the array has {} of {}",
            wanted.0,
            given.0,
            given.1
        );
        if !into_array {
            packed.view().check_writable("the array")?;
        }
        let uses = [
            Use { buffer: &self.object, writes: into_array },
            Use { buffer: packed.buffer(), writes: !into_array },
        ];
        let (array, address, extents) =
            (self.object.address(), packed.address(), [width * self.texel.bytes(), height, depth]);
        // SAFETY: both sides have these extents.
        unsafe { sink.submit(&uses, &[Op::CopyTexels { array, address, extents, into_array }]) }
    }
}

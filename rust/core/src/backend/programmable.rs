//! The part of the seam that only a real GPU has: user kernels, textures and graphs.

use super::Op;
use crate::Result;
use crate::element::DataType;

/// One of the driver's objects, which is destroyed when this is dropped.
pub trait Object: Send + Sync {
    /// The driver's name for it.
    fn raw(&self) -> u64;
}

/// A kernel of a module.
#[derive(Clone)]
pub struct Function {
    pub raw: u64,
    /// The size of each parameter, where the driver can tell.
    pub parameters: Option<Vec<usize>>,
    pub max_threads: u64,
    pub max_shared_bytes: u64,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Blocks in x, y and z.
    pub grid: [u64; 3],
    /// Threads of a block in x, y and z.
    pub block: [u64; 3],
    /// Dynamic shared memory.
    pub shared_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub function: u64,
    pub geometry: Geometry,
    /// The arguments, each beginning a word, and the word at which each begins.
    pub words: Vec<u64>,
    pub starts: Vec<usize>,
}

/// What one element of a texture is.
#[derive(Clone, Copy, Debug)]
pub struct Texel {
    /// The type of each channel.
    pub dtype: DataType,
    /// 1, 2 or 4.
    pub channels: u64,
}

/// What a coordinate outside a texture reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    /// The nearest edge.
    Clamp,
    /// Zero.
    Border,
    /// The texture, repeated.
    Wrap,
    /// The texture, repeated with every other copy reversed.
    Mirror,
}

/// How a texture is read.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// For x, y and z.
    pub address_modes: [AddressMode; 3],
    /// Whether neighbouring texels are interpolated.
    pub linear: bool,
    /// Whether coordinates run from 0 to 1.
    pub normalized_coordinates: bool,
    /// Whether integers are read as fractions of their range.
    pub normalized_values: bool,
}

/// The memory behind a texture. Extents are in texels.
#[derive(Clone, Copy)]
pub enum Texels {
    Linear { address: u64, width: u64 },
    Pitched { address: u64, width: u64, height: u64, pitch_bytes: u64 },
    Array(u64),
}

/// The largest textures, in texels, and their alignments, in bytes.
pub struct TextureLimits {
    pub alignment: u64,
    pub pitch_alignment: u64,
    pub linear: u64,
    /// Width, height and the pitch in bytes.
    pub pitched: [u64; 3],
    /// For arrays of one, two and three dimensions.
    pub arrays: [[u64; 3]; 3],
}

/// Every `u64` that names an object must be the `raw` of a live one of the right kind, from this device.
pub trait Programmable: Sync {
    /// The newest major version of CUDA whose code the driver can load.
    fn cuda_major(&self) -> u32;

    /// # Safety
    /// `image` must be a whole cubin or fat binary, or text, and end in a zero. Its code is trusted.
    unsafe fn load_module(&'static self, image: &[u8]) -> Result<Box<dyn Object>>;
    unsafe fn function(&self, module: u64, name: &str) -> Result<Function>;
    /// The address and the size of a `__constant__` or `__device__` variable.
    unsafe fn symbol(&self, module: u64, name: &str) -> Result<(u64, u64)>;

    fn texture_limits(&self, texel: Texel) -> Result<TextureLimits>;
    /// A CUDA array of up to three extents.
    fn new_texture_array(&'static self, texel: Texel, extents: &[u64]) -> Result<Box<dyn Object>>;
    unsafe fn new_texture(
        &'static self,
        texels: Texels,
        texel: Texel,
        sampling: Sampling,
    ) -> Result<Box<dyn Object>>;

    /// Makes the object of an `Op::Replay`. `workspace` is an address and a size, if any op needs one.
    ///
    /// # Safety
    /// The workspace, and all that the ops use, must be valid at each replay.
    unsafe fn compile_graph(
        &'static self,
        ops: &[Op],
        workspace: Option<(u64, u64)>,
    ) -> Result<Box<dyn Object>>;
}

//! Users' own kernels, and the textures that they read. All of it needs a GPU, but for compiling.

mod compiler;
mod disk_cache;
mod elementwise;
mod launch;
mod module;
mod texture;

use crate::Result;
use crate::backend::Programmable;
pub use crate::backend::{AddressMode, Geometry, Sampling, Texel};
use crate::device::Device;
pub use compiler::{CachedCompiler, CompilerStats};
pub use elementwise::Elementwise;
#[cfg(test)]
pub(crate) use elementwise::{Expression, Form};
pub use launch::{Argument, Kernel};
pub use module::Module;
pub use texture::{Texture, TextureArray, pitched_columns};

fn backend(device: &Device) -> Result<&'static dyn Programmable> {
    device.check_health()?;
    let backend = device.backend().programmable();
    backend.ok_or_else(|| error!(Unsupported, "kernels and textures need a GPU, and the device is {device}"))
}

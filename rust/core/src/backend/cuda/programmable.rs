//! The driver's objects for user kernels, textures and graphs, each kind made in a file of its own.

use super::driver::Driver;
use super::gpu::Gpu;
use super::symbols::Outcome;
use super::{graph, module, texture};
use crate::Result;
use crate::backend::{Function, Object, Op, Programmable, Sampling, Texel, Texels, TextureLimits};

/// An object of the driver's, and the call that destroys it.
pub struct Owned {
    pub gpu: &'static Gpu,
    pub raw: u64,
    pub destroy: unsafe fn(&'static Driver, u64) -> Outcome<'static, Driver>,
}

impl Object for Owned {
    fn raw(&self) -> u64 {
        self.raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the object is ours. This fails only on a lost context, where there is nothing left to free.
        let _ = self.gpu.call(|driver| unsafe { (self.destroy)(driver, self.raw) });
    }
}

impl Gpu {
    fn make(&self, make: impl FnOnce() -> Result<Owned>) -> Result<Box<dyn Object>> {
        Ok(Box::new(self.with(|_| make())?))
    }
}

impl Programmable for Gpu {
    fn cuda_major(&self) -> u32 {
        self.cuda.major()
    }

    unsafe fn load_module(&'static self, image: &[u8]) -> Result<Box<dyn Object>> {
        // SAFETY: the caller's promise.
        self.make(|| unsafe { module::load(self, image) })
    }

    unsafe fn function(&self, module: u64, name: &str) -> Result<Function> {
        // SAFETY: the caller's promise.
        self.with(|_| unsafe { module::function(self, module as _, name) })
    }

    unsafe fn symbol(&self, module: u64, name: &str) -> Result<(u64, u64)> {
        // SAFETY: the caller's promise.
        self.with(|driver| unsafe { module::symbol(driver, module as _, name) })
    }

    fn texture_limits(&self, texel: Texel) -> Result<TextureLimits> {
        self.with(|_| texture::limits(self, texel))
    }

    fn new_texture_array(&'static self, texel: Texel, extents: &[u64]) -> Result<Box<dyn Object>> {
        self.make(|| texture::new_array(self, texel, extents))
    }

    unsafe fn new_texture(
        &'static self,
        texels: Texels,
        texel: Texel,
        sampling: Sampling,
    ) -> Result<Box<dyn Object>> {
        // SAFETY: the caller's promise.
        self.make(|| unsafe { texture::new(self, texels, texel, sampling) })
    }

    unsafe fn compile_graph(
        &'static self,
        ops: &[Op],
        workspace: Option<(u64, u64)>,
    ) -> Result<Box<dyn Object>> {
        // SAFETY: the caller's promise.
        self.make(|| unsafe { graph::compile(self, ops, workspace) })
    }
}

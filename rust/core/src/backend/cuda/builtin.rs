//! Our own kernels, which ship as PTX and are loaded into a GPU's context when they are first needed.

use super::gpu::{Gpu, Shared};
use crate::Result;
use cudarc::driver::sys::{CUfunction, CUstream};
use once_cell::sync::OnceCell;
use std::ffi::CStr;
use std::ptr::null_mut;

/// Each runs blocks of this many threads, and takes one struct.
pub const THREADS: u32 = 256;

#[derive(Clone, Copy)]
pub enum Builtin {
    Convert,
    GemmF32,
    GemmF64,
    Decrement,
    Activate,
}

/// The kernels that one GPU has loaded.
#[derive(Default)]
pub struct Loaded([OnceCell<Shared<CUfunction>>; 5]);

impl Builtin {
    fn source(self) -> (&'static str, &'static CStr) {
        const GEMM: &str = concat!(include_str!("small_gemm.ptx"), "\0");
        match self {
            Self::Convert => (concat!(include_str!("elementwise.ptx"), "\0"), c"convert"),
            Self::Decrement => (concat!(include_str!("decrement.ptx"), "\0"), c"decrement"),
            Self::Activate => (concat!(include_str!("activate.ptx"), "\0"), c"activate"),
            Self::GemmF32 => (GEMM, c"gemm_f32"),
            Self::GemmF64 => (GEMM, c"gemm_f64"),
        }
    }

    #[cold]
    fn load(self, gpu: &Gpu) -> Result<Shared<CUfunction>> {
        let ((ptx, name), mut module, mut function) = (self.source(), null_mut(), null_mut());
        // SAFETY: both strings end in a zero, and the calls write only the locals.
        unsafe {
            gpu.driver().cuModuleLoadData(&raw mut module, ptx.as_ptr().cast())?;
            gpu.driver().cuModuleGetFunction(&raw mut function, module, name.as_ptr())?;
        }
        Ok(Shared(function))
    }

    /// # Safety
    /// The GPU's context must be current, and `job` must be the kernel's struct, with valid operands.
    pub unsafe fn launch<Job>(
        self,
        gpu: &Gpu,
        stream: CUstream,
        [x, y]: [u32; 2],
        mut job: Job,
    ) -> Result<()> {
        let function = gpu.builtins.0[self as usize].get_or_try_init(|| self.load(gpu))?.0;
        let mut arguments = [(&raw mut job).cast()];
        // SAFETY: the caller's promise. The driver copies the struct before it returns.
        Ok(unsafe {
            gpu.driver().cuLaunchKernel(
                function,
                x,
                y,
                1,
                THREADS,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                null_mut(),
            )
        }?)
    }
}

//! Our own kernels, which ship as PTX and are loaded into a GPU's context when they are first needed.

use super::gpu::{Gpu, Shared};
use crate::Result;
use crate::backend::Grid;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
use cudarc::driver::sys::{CUfunction, CUlaunchAttribute, CUlaunchConfig, CUmodule, CUstream};
use once_cell::sync::OnceCell;
use std::ffi::CStr;
use std::ptr::null_mut;

/// The size of a block, unless a launch says otherwise. Each kernel takes one struct.
pub const THREADS: u32 = 256;

/// Lists each file of PTX and its kernels.
macro_rules! builtins {
    ($($file:literal: $($kernel:ident = $name:literal),*;)*) => {
        #[derive(Clone, Copy)]
        pub enum Builtin { $($($kernel,)*)* }

        const MODULES: &[(&str, &[&CStr])] = &[$((concat!(include_str!($file), "\0"), &[$($name),*]),)*];
        const KERNELS: usize = [$($($name,)*)*].len();
    };
}

builtins! {
    "copy.ptx": Copy = c"copy";
    "elementwise.ptx": Convert = c"convert";
    "half_gemv.ptx": HalfGemv = c"half_gemv";
    "hopper/multiply.ptx": Multiply = c"multiply", Finish = c"finish";
    "hopper/split.ptx": Scan = c"scan", Judge = c"judge", Split = c"split";
    "ops/map.ptx": MapF32 = c"map_f32", MapF64 = c"map_f64", AdamF32 = c"adam_f32", AdamF64 = c"adam_f64",
        Gather = c"gather";
    "ops/rows.ptx": FoldF32 = c"fold_f32", FoldF64 = c"fold_f64", FoldAcrossF32 = c"fold_across_f32",
        FoldAcrossF64 = c"fold_across_f64", RowsF32 = c"rows_f32", RowsF64 = c"rows_f64";
    "ops/top.ptx": ArgmaxF32 = c"argmax_f32", ArgmaxF64 = c"argmax_f64", TopF32 = c"top_f32", TopF64 = c"top_f64";
    "reduce.ptx": ReduceF32 = c"reduce_f32", ReduceF64 = c"reduce_f64", JoinParts = c"join_parts";
    "small_gemm.ptx": GemmF32 = c"gemm_f32", GemmF64 = c"gemm_f64";
    "small_layer.ptx": Layer4x1 = c"layer_4x1", Layer8x8 = c"layer_8x8";
    "tiny_batch.ptx": BatchF32 = c"batch_f32", BatchF32By4 = c"batch_f32_by_4", BatchF64 = c"batch_f64";
}

/// What one GPU has loaded.
pub struct Loaded {
    modules: [OnceCell<Shared<CUmodule>>; MODULES.len()],
    kernels: [OnceCell<Shared<CUfunction>>; KERNELS],
}

impl Default for Loaded {
    fn default() -> Self {
        Self {
            modules: [const { OnceCell::new() }; MODULES.len()],
            kernels: [const { OnceCell::new() }; KERNELS],
        }
    }
}

/// How a kernel is launched.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub grid: [u32; 2],
    pub threads: u32,
    /// If over the usual limit, the same at every launch of a kernel.
    pub shared_bytes: u32,
    /// Whether it may start while the kernel before it runs. It must then wait for that one itself.
    pub early: bool,
}

impl From<[u32; 2]> for Blocks {
    fn from(grid: [u32; 2]) -> Self {
        Self { grid, threads: THREADS, shared_bytes: 0, early: false }
    }
}

/// A matrix as the kernels take it: its address and its two strides.
pub fn operand(grid: Grid) -> [i64; 3] {
    [grid.address as i64, grid.row_stride, grid.column_stride]
}

impl Builtin {
    #[cold]
    fn load(self, gpu: &Gpu, shared_bytes: u32) -> Result<Shared<CUfunction>> {
        let all = MODULES.iter().zip(&gpu.builtins.modules);
        let mut all =
            all.flat_map(|((ptx, names), module)| names.iter().map(move |name| (ptx, module, name)));
        let (ptx, module, name) = all.nth(self as usize).expect("each kernel is listed");
        let (driver, mut loaded, mut function) = (gpu.driver(), null_mut(), null_mut());
        // SAFETY: both strings end in a zero, and the calls write only the locals.
        unsafe {
            let load =
                || driver.cuModuleLoadData(&raw mut loaded, ptx.as_ptr().cast()).map(|()| Shared(loaded));
            driver.cuModuleGetFunction(&raw mut function, module.get_or_try_init(load)?.0, name.as_ptr())?;
            if shared_bytes > 48 << 10 {
                let limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                driver.cuFuncSetAttribute(function, limit, shared_bytes as i32)?;
            }
        }
        Ok(Shared(function))
    }

    /// # Safety
    /// The GPU's context must be current, and `job` must be the kernel's struct, with valid operands.
    pub unsafe fn launch<Job>(
        self,
        gpu: &Gpu,
        stream: CUstream,
        blocks: impl Into<Blocks>,
        mut job: Job,
    ) -> Result<()> {
        let Blocks { grid: [x, y], threads, shared_bytes, early } = blocks.into();
        let function =
            gpu.builtins.kernels[self as usize].get_or_try_init(|| self.load(gpu, shared_bytes))?.0;
        let mut arguments = [(&raw mut job).cast()];
        // SAFETY: the caller's promise, and zeros are a valid attribute. The driver copies the struct before it returns.
        unsafe {
            let mut overlap = CUlaunchAttribute {
                id: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                ..std::mem::zeroed()
            };
            overlap.value.programmaticStreamSerializationAllowed = 1;
            let launch = CUlaunchConfig {
                gridDimX: x,
                gridDimY: y,
                gridDimZ: 1,
                blockDimX: threads,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: shared_bytes,
                hStream: stream,
                attrs: &raw mut overlap,
                numAttrs: early.into(),
            };
            Ok(gpu.driver().cuLaunchKernelEx(&launch, function, arguments.as_mut_ptr(), null_mut())?)
        }
    }
}

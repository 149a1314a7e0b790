//! Products through cuBLASLt, each with the plan that was found for its shape.

use super::blas::{Reals, Stored, compute_of, type_of};
use super::cublas::{self, Cublas};
use super::symbols::Api;
use crate::backend::{Activation, Epilogue, Product};
use crate::{Kind, Result};
use cudarc::cublaslt::sys::cublasComputeType_t as Compute;
use cudarc::cublaslt::sys::cublasLtEpilogue_t::*;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::{self as Setting, *};
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::{self as Wish, *};
use cudarc::cublaslt::sys::cublasLtMatrixLayoutAttribute_t::{self as Dimension, *};
use cudarc::cublaslt::sys::cudaDataType_t::{self as Type, *};
use cudarc::cublaslt::sys::{self, cublasLtHandle_t as Handle, cublasLtMatmulDesc_t as Description};
use cudarc::cublaslt::sys::{cublasLtMatmulPreference_t as Preference, cublasLtMatrixLayout_t as Layout};
use std::collections::hash_map::Entry;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

/// A stream that meets more shapes than this forgets its plans and starts again.
const MOST_PLANS: usize = 1024;

api! {
    Lt in sys;
    fn cublasLtMatmulDescCreate(description: *mut Description, compute: Compute, scale: Type);
    fn cublasLtMatmulDescDestroy(description: Description);
    fn cublasLtMatmulDescSetAttribute(description: Description, name: Setting, value: *const c_void, bytes: usize);
    fn cublasLtMatrixLayoutCreate(layout: *mut Layout, dtype: Type, rows: u64, columns: u64, ld: i64);
    fn cublasLtMatrixLayoutDestroy(layout: Layout);
    fn cublasLtMatrixLayoutSetAttribute(layout: Layout, name: Dimension, value: *const c_void, bytes: usize);
    fn cublasLtMatmulPreferenceCreate(preference: *mut Preference);
    fn cublasLtMatmulPreferenceDestroy(preference: Preference);
    fn cublasLtMatmulPreferenceSetAttribute(preference: Preference, name: Wish, value: *const c_void, bytes: usize);
    fn cublasLtMatmulAlgoGetHeuristic(
        handle: Handle, description: Description, a: Layout, b: Layout, c: Layout, d: Layout,
        preference: Preference, wanted: c_int, results: *mut sys::cublasLtMatmulHeuristicResult_t,
        found: *mut c_int
    );
    fn cublasLtMatmul(
        handle: Handle, description: Description, alpha: *const c_void, a: *const c_void, a_layout: Layout,
        b: *const c_void, b_layout: Layout, beta: *const c_void, c: *const c_void, c_layout: Layout,
        d: *mut c_void, d_layout: Layout, algorithm: *const sys::cublasLtMatmulAlgo_t, workspace: *mut c_void,
        workspace_bytes: usize, stream: sys::cudaStream_t
    );
}

impl Api for Lt {
    const NAME: &str = "cuBLASLt";

    fn explain(&self, status: u32) -> (Kind, String) {
        cublas::explain(self.library, status)
    }
}

/// All that a plan depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// The type, whether it is transposed, its rows, columns and leading dimension, its step, and its alignment.
    operands: [(Type, bool, [i64; 3], u64, u32); 3],
    count: u64,
    compute: (Compute, Type),
    epilogue: sys::cublasLtEpilogue_t,
}

struct Plan {
    api: &'static Lt,
    description: Description,
    preference: Preference,
    layouts: [Layout; 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
}

// SAFETY: the descriptors are host memory that only their plan uses.
unsafe impl Send for Plan {}

/// One stream's plans. A shape that cuBLASLt has no algorithm for has `None`.
#[derive(Default)]
pub struct Plans {
    known: std::collections::HashMap<Key, Option<Plan>, foldhash::fast::RandomState>,
    /// The address and the size of the stream's workspace.
    pub workspace: (u64, u64),
}

fn raw<T>(value: &T) -> *const c_void {
    std::ptr::from_ref(value).cast()
}

/// cudarc declares CUDA's enums once for each library.
fn for_lt(dtype: cudarc::cublas::sys::cudaDataType_t) -> Type {
    // SAFETY: both are made from one declaration in CUDA's headers.
    unsafe { std::mem::transmute(dtype) }
}

/// A batch in parts that one launch can take, since a grid of blocks is only so deep.
pub fn launches(product: &Product) -> impl Iterator<Item = Product> {
    const MOST: u64 = 65_535;
    (0..product.count).step_by(MOST as usize).map(|first| {
        let mut part = Product { count: MOST.min(product.count - first), ..*product };
        for (grid, step) in part.operands.iter_mut().zip(product.steps) {
            grid.address += first * step * grid.dtype.size();
        }
        part
    })
}

/// The parts of the epilogue that cuBLASLt may do, and that are left for our kernel.
fn split(Product { epilogue, operands: [.., c], .. }: &Product) -> (Epilogue, Epilogue) {
    if epilogue.bias.is_some_and(|bias| bias.row_stride != 1 || (bias.column_stride != 0 && c.columns > 1)) {
        return (Epilogue::NONE, *epilogue);
    }
    // Its only GELU is the tanh form, and is as exact as a 16-bit type.
    match (epilogue.activation, c.dtype.size()) {
        (Activation::Relu, _) | (Activation::GeluTanh, 2) => (*epilogue, Epilogue::NONE),
        _ => (Epilogue { activation: Activation::None, ..*epilogue }, Epilogue { bias: None, ..*epilogue }),
    }
}

impl Key {
    fn of(product: &Product, fused: Epilogue) -> Self {
        let operands = std::array::from_fn(|index| {
            let (grid, step) = (product.operands[index], product.steps[index]);
            let Stored { transposed, rows, columns, ld, .. } = Stored::of(grid);
            let bias = fused.bias.filter(|_| index == 2).map_or(0, |bias| bias.address);
            let alignment = 1 << (grid.address | (step * grid.dtype.size()) | bias | 256).trailing_zeros();
            (for_lt(type_of(grid.dtype)), transposed, [rows, columns, ld], step, alignment)
        });
        let (compute, scalars) = compute_of(product);
        // SAFETY: as in `for_lt`.
        let compute = (
            unsafe { std::mem::transmute::<cudarc::cublas::sys::cublasComputeType_t, Compute>(compute) },
            for_lt(scalars),
        );
        let epilogue = match (fused.activation, fused.bias.is_some()) {
            (Activation::None, false) => CUBLASLT_EPILOGUE_DEFAULT,
            (Activation::None, true) => CUBLASLT_EPILOGUE_BIAS,
            (Activation::Relu, false) => CUBLASLT_EPILOGUE_RELU,
            (Activation::Relu, true) => CUBLASLT_EPILOGUE_RELU_BIAS,
            (_, false) => CUBLASLT_EPILOGUE_GELU,
            (_, true) => CUBLASLT_EPILOGUE_GELU_BIAS,
        };
        Self { operands, count: product.count, compute, epilogue }
    }
}

impl Plan {
    /// # Safety
    /// The handle must be live, in the current context.
    #[cold]
    unsafe fn find(
        api: &'static Lt,
        handle: Handle,
        key: &Key,
        bias: u64,
        workspace_bytes: u64,
    ) -> Result<Option<Self>> {
        let algorithm = sys::cublasLtMatmulAlgo_t { data: [0; 8] };
        let mut plan = Self {
            api,
            description: null_mut(),
            preference: null_mut(),
            layouts: [null_mut(); 3],
            algorithm,
        };
        // SAFETY: the caller's promise. Each attribute is given with its size, and zeros are a valid result.
        unsafe {
            api.cublasLtMatmulDescCreate(&raw mut plan.description, key.compute.0, key.compute.1)?;
            api.cublasLtMatmulPreferenceCreate(&raw mut plan.preference)?;
            let (description, preference) = (plan.description, plan.preference);
            let set =
                |name, value: u32| api.cublasLtMatmulDescSetAttribute(description, name, raw(&value), 4);
            let wish =
                |name, value: u32| api.cublasLtMatmulPreferenceSetAttribute(preference, name, raw(&value), 4);
            set(CUBLASLT_MATMUL_DESC_TRANSA, key.operands[0].1.into())?;
            set(CUBLASLT_MATMUL_DESC_TRANSB, key.operands[1].1.into())?;
            set(CUBLASLT_MATMUL_DESC_EPILOGUE, key.epilogue as u32)?;
            plan.set_bias(bias)?;
            for (layout, &(dtype, _, [rows, columns, ld], step, _)) in
                plan.layouts.iter_mut().zip(&key.operands)
            {
                api.cublasLtMatrixLayoutCreate(layout, dtype, rows as u64, columns as u64, ld)?;
                let count = key.count as i32;
                api.cublasLtMatrixLayoutSetAttribute(
                    *layout,
                    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                    raw(&count),
                    4,
                )?;
                api.cublasLtMatrixLayoutSetAttribute(
                    *layout,
                    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                    raw(&step),
                    8,
                )?;
            }
            wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, key.operands[0].4)?;
            wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, key.operands[1].4)?;
            wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, key.operands[2].4)?;
            wish(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, key.operands[2].4)?;
            if matches!(key.operands[2].0, CUDA_R_16F | CUDA_R_16BF) {
                // The other schemes add partial sums in the output's type.
                let in_full = sys::cublasLtReductionScheme_t::CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
                wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, in_full as u32)?;
            }
            api.cublasLtMatmulPreferenceSetAttribute(
                preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                raw(&workspace_bytes),
                8,
            )?;
            let ([a, b, c], mut best, mut found) = (plan.layouts, std::mem::zeroed(), 0);
            match api.cublasLtMatmulAlgoGetHeuristic(
                handle,
                description,
                a,
                b,
                c,
                c,
                preference,
                1,
                &raw mut best,
                &raw mut found,
            ) {
                Err(failure)
                    if failure.status == Some(sys::cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED as u32) =>
                {
                    return Ok(None);
                }
                outcome => outcome?,
            }
            plan.algorithm = best.algo;
            Ok((found > 0).then_some(plan))
        }
    }

    fn set_bias(&self, address: u64) -> Result<()> {
        // SAFETY: the description is ours, and only keeps the address.
        Ok(unsafe {
            self.api.cublasLtMatmulDescSetAttribute(
                self.description,
                CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                raw(&address),
                8,
            )
        }?)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // SAFETY: each is ours or null. Freeing host memory does not fail.
        unsafe {
            let _ = self.api.cublasLtMatmulDescDestroy(self.description);
            let _ = self.api.cublasLtMatmulPreferenceDestroy(self.preference);
            let _ = self.layouts.map(|layout| self.api.cublasLtMatrixLayoutDestroy(layout));
        }
    }
}

impl Lt {
    /// cuBLAS depends on cuBLASLt, so its library leads to the right one.
    pub fn beside(cublas: &Cublas) -> Self {
        Self::bind(cublas.library())
    }
}

impl Plans {
    /// Queues the product, and returns the part of its epilogue that is still to do.
    ///
    /// # Safety
    /// The operands must be valid, and the handle and the workspace must be the stream's, in the current context.
    pub unsafe fn run(
        &mut self,
        api: &'static Lt,
        handle: Handle,
        stream: sys::cudaStream_t,
        product: &Product,
    ) -> Result<Epilogue> {
        let ([a, b, c], (workspace, bytes)) = (product.operands, self.workspace);
        if self.known.len() >= MOST_PLANS {
            self.known.clear();
        }
        for (fused, rest) in [split(product), (Epilogue::NONE, product.epilogue)] {
            let bias = fused.bias.map_or(0, |bias| bias.address);
            let plan = match self.known.entry(Key::of(product, fused)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    // SAFETY: the caller's promise.
                    let plan = unsafe { Plan::find(api, handle, entry.key(), bias, bytes) }?;
                    entry.insert(plan)
                }
            };
            let Some(plan) = plan else { continue };
            plan.set_bias(bias)?;
            let [alpha, beta] = [product.alpha, product.beta].map(|value| Reals::new(c.dtype, &[value]));
            let ([a, b, c], [of_a, of_b, of_c]) =
                ([a, b, c].map(|grid| grid.address as *mut c_void), plan.layouts);
            // SAFETY: the caller's promise, and the plan was made for these shapes and alignments.
            unsafe {
                api.cublasLtMatmul(
                    handle,
                    plan.description,
                    alpha.pointer(),
                    a,
                    of_a,
                    b,
                    of_b,
                    beta.pointer(),
                    c,
                    of_c,
                    c,
                    of_c,
                    &plan.algorithm,
                    workspace as _,
                    bytes as usize,
                    stream,
                )?;
            }
            return Ok(rest);
        }
        Err(error!(
            Unsupported,
            "cuBLASLt cannot multiply {}x{} by {}x{} from {} into {} on this GPU",
            a.rows,
            a.columns,
            b.rows,
            b.columns,
            a.dtype,
            c.dtype
        ))
    }
}

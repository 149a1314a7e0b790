//! Turns a routine on grids into cuBLAS's column-major arguments.

use super::cublas::{Cublas, Real};
use super::symbols::Outcome;
use crate::Result;
use crate::backend::{Grid, Routine};
use crate::element::DataType;
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cublasPointerMode_t::{CUBLAS_POINTER_MODE_DEVICE, CUBLAS_POINTER_MODE_HOST};

/// A column-major matrix as it lies in memory, and whether the operand is that or its transpose.
struct Stored {
    op: cublasOperation_t,
    data: *mut Real,
    rows: i64,
    columns: i64,
    ld: i64,
}

fn stored(grid: Grid) -> Stored {
    let as_it_is = grid.row_stride == 1 && (grid.columns == 1 || grid.column_stride >= grid.rows as i64);
    let (op, grid) = if as_it_is { (CUBLAS_OP_N, grid) } else { (CUBLAS_OP_T, grid.transposed()) };
    let (rows, columns) = (grid.rows as i64, grid.columns as i64);
    Stored {
        op,
        data: grid.address as *mut Real,
        rows,
        columns,
        ld: if columns == 1 { rows } else { grid.column_stride },
    }
}

/// BLAS names a vector by its lowest address, whichever way it runs.
fn lowest(vector: Grid) -> *mut Real {
    vector.block(if vector.row_stride < 0 { vector.rows - 1 } else { 0 }, 0, 1, 1).address as *mut Real
}

/// A scalar in the call's precision.
struct Factor(u64);

impl Factor {
    fn new(dtype: DataType, value: f64) -> Self {
        Self(if dtype == DataType::Float32 { (value as f32).to_bits().into() } else { value.to_bits() })
    }

    fn pointer(&self) -> *const Real {
        (&raw const self.0).cast()
    }
}

/// # Safety
/// The operands must be valid, and the handle must be the calling thread's alone, in the current context.
pub unsafe fn run(api: &Cublas, handle: cublasHandle_t, routine: &Routine) -> Result<()> {
    let dtype = routine.dtype();
    let factor = |value| Factor::new(dtype, value);
    // SAFETY: the caller's promise. cuBLAS reads host scalars before it returns.
    unsafe {
        let into_memory = |call: &dyn Fn() -> Result<()>| {
            api.cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_DEVICE)?;
            let result = call();
            api.cublasSetPointerMode_v2(handle, CUBLAS_POINTER_MODE_HOST)?;
            result
        };
        let outcome: Outcome<'_, Cublas> = match *routine {
            Routine::Gemm { alpha, a, b, beta, c } => {
                let (k, a, b, c) = (a.columns as i64, stored(a), stored(b), stored(c));
                let (alpha, beta) = (factor(alpha), factor(beta));
                let (alpha, beta) = (alpha.pointer(), beta.pointer());
                api.gemm(
                    dtype, handle, a.op, b.op, c.rows, c.columns, k, alpha, a.data, a.ld, b.data, b.ld, beta,
                    c.data, c.ld,
                )
            }
            Routine::Gemv { alpha, a, x, beta, y } => {
                let (a, alpha, beta) = (stored(a), factor(alpha), factor(beta));
                let (alpha, beta) = (alpha.pointer(), beta.pointer());
                api.gemv(
                    dtype,
                    handle,
                    a.op,
                    a.rows,
                    a.columns,
                    alpha,
                    a.data,
                    a.ld,
                    lowest(x),
                    x.row_stride,
                    beta,
                    lowest(y),
                    y.row_stride,
                )
            }
            Routine::Axpy { alpha, x, y } => api.axpy(
                dtype,
                handle,
                x.rows as i64,
                factor(alpha).pointer(),
                lowest(x),
                x.row_stride,
                lowest(y),
                y.row_stride,
            ),
            Routine::Scal { alpha, x } if x.columns == 1 => {
                api.scal(dtype, handle, x.rows as i64, factor(alpha).pointer(), lowest(x), x.row_stride.abs())
            }
            Routine::Scal { alpha, x } => {
                let (Stored { op, data, rows, columns, ld }, alpha, zero) =
                    (stored(x), factor(alpha), factor(0.0));
                api.geam(
                    dtype,
                    handle,
                    op,
                    op,
                    rows,
                    columns,
                    alpha.pointer(),
                    data,
                    ld,
                    zero.pointer(),
                    data,
                    ld,
                    data,
                    ld,
                )
            }
            Routine::Dot { x, y, result } => {
                let (n, result) = (x.rows as i64, result as *mut Real);
                return into_memory(&|| {
                    Ok(api.dot(dtype, handle, n, lowest(x), x.row_stride, lowest(y), y.row_stride, result)?)
                });
            }
            Routine::Nrm2 { x, result } => {
                let (n, result) = (x.rows as i64, result as *mut Real);
                return into_memory(&|| {
                    Ok(api.nrm2(dtype, handle, n, lowest(x), x.row_stride.abs(), result)?)
                });
            }
        };
        Ok(outcome?)
    }
}

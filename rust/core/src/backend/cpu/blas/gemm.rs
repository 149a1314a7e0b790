//! The matrix product: the output is cut into tiles, and each band of one is a call of the `gemm` crate on one thread.

use super::Real;
use super::gemv::gemv;
use crate::backend::Grid;
use crate::crew;

/// The multiplications that are worth a thread.
const GRAIN: u64 = 1 << 19;

/// The multiplications that are worth a band of a tile: a few milliseconds.
const BAND: u64 = 1 << 26;

/// The threads that so many multiplications are worth.
pub fn threads_for(multiplications: u64) -> u64 {
    (multiplications / GRAIN).clamp(1, crew::size() as u64)
}

pub unsafe fn gemm<T: Real>(alpha: T, a: Grid, b: Grid, beta: T, c: Grid) {
    // SAFETY: the caller's promise; each tile is inside the operands.
    unsafe {
        if !c.runs_down() {
            return gemm(alpha, b.transposed(), a.transposed(), beta, c.transposed());
        } else if c.columns == 1 {
            return gemv(alpha, a, b, beta, c);
        }
        let threads = threads_for(c.len().saturating_mul(a.columns));
        let kernel_height = 256 / size_of::<T>() as u64;
        let (height, width) = tile_shape(c.rows, c.columns, threads, kernel_height);
        let band = if threads > 1 { band_height(height, width * a.columns, kernel_height) } else { height };
        let (tiles_down, bands) = (c.rows.div_ceil(height), height.div_ceil(band));
        crew::share(threads as usize, (tiles_down * c.columns.div_ceil(width) * bands) as usize, |part| {
            let (tile, inside) = (part as u64 / bands, part as u64 % bands * band);
            let (row, column) = (tile % tiles_down * height + inside, tile / tiles_down * width);
            let rows = band.min(height - inside).min(c.rows.saturating_sub(row));
            let columns = width.min(c.columns - column);
            if rows == 0 {
                return;
            }
            let (a, b) = (a.block(row, 0, rows, a.columns), b.block(0, column, b.rows, columns));
            on_this_thread(alpha, a, b, beta, c.block(row, column, rows, columns));
        });
    }
}

/// The tile with the least work, packing included, of which at most `threads` cover the output. Its height is a
/// multiple of the micro-kernel's.
fn tile_shape(rows: u64, columns: u64, threads: u64, kernel_height: u64) -> (u64, u64) {
    let shapes = (1..=threads).map(|down| {
        let height = rows.div_ceil(down).next_multiple_of(kernel_height);
        (height, columns.div_ceil(threads / rows.div_ceil(height)))
    });
    shapes.min_by_key(|&(height, width)| (height + 16) * (width + 16)).unwrap_or((rows, columns))
}

/// A long tile is cut into bands, which threads that finish early take from a slow one. The crate goes through a
/// tile a few micro-kernels' height at a time anyway, so this packs no more of `a`.
fn band_height(height: u64, multiplications_a_row: u64, kernel_height: u64) -> u64 {
    let bands = (height / (4 * kernel_height)).min(height.saturating_mul(multiplications_a_row) / BAND);
    height.div_ceil(bands.clamp(1, 4)).next_multiple_of(kernel_height)
}

pub unsafe fn on_this_thread<T: Real>(alpha: T, a: Grid, b: Grid, beta: T, c: Grid) {
    thread_local!(static SENTINEL: Vec<u8> = const { Vec::new() });
    // The crate packs into thread-local memory, which an exit handler that calls the C interface no longer has.
    if SENTINEL.try_with(|_| ()).is_err() {
        // SAFETY: the caller's promise, and the scope waits for the thread.
        let work = || unsafe { on_this_thread(alpha, a, b, beta, c) };
        return std::thread::scope(|scope| drop(scope.spawn(work)));
    }
    // SAFETY: the caller's promise. The crate's "alpha" scales the output and its "beta" the product.
    unsafe {
        gemm::gemm(
            c.rows as usize,
            c.columns as usize,
            a.columns as usize,
            c.address as *mut T,
            c.column_stride as isize,
            c.row_stride as isize,
            !beta.is_zero(),
            a.address as *const T,
            a.column_stride as isize,
            a.row_stride as isize,
            b.address as *const T,
            b.column_stride as isize,
            b.row_stride as isize,
            beta,
            alpha,
            false,
            false,
            false,
            gemm::Parallelism::None,
        );
    }
}

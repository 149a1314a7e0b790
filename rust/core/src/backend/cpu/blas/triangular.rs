//! Level 3 on triangular matrices: halving until the triangle is small leaves nearly all the work to `gemm`.

use super::Real;
use super::gemm;
use super::kernels::Line;
use crate::backend::Grid;
use crate::crew;
use multiversion::multiversion;

/// The order of a triangle that is done by substitution, and how many columns are done together.
const LEAF: usize = 16;
const LANES: usize = 32;

/// `b = alpha a b`, or the solution of `a x = alpha b`.
#[derive(Clone, Copy)]
pub struct Triangular {
    pub lower: bool,
    pub unit: bool,
    pub solve: bool,
}

type Product<T> = unsafe fn(T, Grid, Grid, T, Grid);

impl Triangular {
    /// The columns of `b` are independent, so threads share them out. Where they are few, they share each product.
    pub unsafe fn apply<T: Real>(self, alpha: T, a: Grid, b: Grid) {
        let threads = gemm::threads_for((a.len() / 2).saturating_mul(b.columns));
        let width = b.columns.div_ceil(threads).next_multiple_of(LANES as u64);
        let parts = b.columns.div_ceil(width);
        // SAFETY: the caller's promise; each part is inside `b`, and is one thread's alone.
        unsafe {
            if 2 * parts <= threads {
                return self.halve(gemm::gemm, alpha, a, b);
            }
            crew::share(parts as usize, parts as usize, |part| {
                let first = part as u64 * width;
                self.halve(
                    gemm::on_this_thread,
                    alpha,
                    a,
                    b.block(0, first, b.rows, width.min(b.columns - first)),
                );
            });
        }
    }

    unsafe fn halve<T: Real>(self, product: Product<T>, alpha: T, a: Grid, b: Grid) {
        let order = a.rows;
        if order <= LEAF as u64 {
            // SAFETY: the caller's promise.
            return unsafe { leaf(self, alpha, a, b) };
        }
        let half = (order / 2).next_multiple_of(if order > 128 { 64 } else { LEAF as u64 });
        // The rows of the "free" half depend on no others, and those of the other half depend on them.
        let ((free, f), (bound, n)) = if self.lower {
            ((0, half), (half, order - half))
        } else {
            ((order - half, half), (0, order - half))
        };
        let (a_free, link, a_bound) =
            (a.block(free, free, f, f), a.block(bound, free, n, f), a.block(bound, bound, n, n));
        let (b_free, b_bound) = (b.block(free, 0, f, b.columns), b.block(bound, 0, n, b.columns));
        // SAFETY: the caller's promise; the two halves of `b` are disjoint.
        unsafe {
            if self.solve {
                self.halve(product, alpha, a_free, b_free);
                product(-T::one(), link, b_free, alpha, b_bound);
                self.halve(product, T::one(), a_bound, b_bound);
            } else {
                self.halve(product, alpha, a_bound, b_bound);
                product(alpha, link, b_free, T::one(), b_bound);
                self.halve(product, alpha, a_free, b_free);
            }
        }
    }
}

/// Works on a copy in which each row of `b` is a vector, and the triangle is the lower one.
#[multiversion(targets("x86_64+avx512f+avx512vl", "x86_64+avx2+fma"))]
unsafe fn leaf<T: Real>(form: Triangular, alpha: T, a: Grid, b: Grid) {
    let order = a.rows as usize;
    let place = |index: usize| if form.lower { index } else { order - 1 - index } as u64;
    let (mut triangle, mut rows) = ([[T::one(); LEAF]; LEAF], [[T::zero(); LANES]; LEAF]);
    // SAFETY: the caller's promise; only the triangle, and only columns that `b` has, are touched.
    unsafe {
        for (row, values) in triangle.iter_mut().enumerate().take(order) {
            for (column, value) in values.iter_mut().enumerate().take(row + usize::from(!form.unit)) {
                *value = *Line::down(a, place(row), place(column)).at::<true>(0);
            }
        }
        for first in (0..b.columns).step_by(LANES) {
            let count = LANES.min((b.columns - first) as usize);
            let line = |row| Line::<T>::down(b.transposed(), first, place(row));
            for (row, values) in rows.iter_mut().enumerate().take(order) {
                line(row).read_into(values, count);
            }
            for step in 0..order {
                let row = if form.solve { step } else { order - 1 - step };
                let (diagonal, sign) = (triangle[row][row], if form.solve { -T::one() } else { T::one() });
                let mut sum = rows[row].map(|value| value * if form.solve { alpha } else { diagonal });
                for (earlier, factor) in rows.iter().zip(triangle[row]).take(row) {
                    (0..LANES).for_each(|lane| sum[lane] = (sign * factor).mul_add(earlier[lane], sum[lane]));
                }
                rows[row] = if form.solve {
                    sum.map(|value| value / diagonal)
                } else {
                    sum.map(|value| value * alpha)
                };
                line(row).write_from(&rows[row], count);
            }
        }
    }
}

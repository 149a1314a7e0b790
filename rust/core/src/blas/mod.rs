//! BLAS on views. Arguments are checked here, once for every backend, and the reference's special cases are
//! settled here: with a `beta` of 0 the output is not read, and with an `alpha` of 0 the inputs are not.

mod call;

use crate::Result;
use crate::array::View;
use crate::backend::Routine;
use crate::stream::{Sink, Stream};
use call::Call;

/// `c = alpha * a * b + beta * c`.
pub fn gemm(sink: Sink<'_>, alpha: f64, a: View<'_>, b: View<'_>, beta: f64, c: View<'_>) -> Result<()> {
    let fit = a.grid.columns == b.grid.rows && (a.grid.rows, b.grid.columns) == (c.grid.rows, c.grid.columns);
    ensure!(fit, Argument, "a is {a} and b is {b}, whose product cannot go into c, which is {c}");
    let call = Call::writing(sink, &[("a", a), ("b", b)], ("c", c))?;
    if alpha == 0.0 || a.is_empty() || b.is_empty() {
        return call.scale_output(beta);
    }
    // The transposed product is the same work, so the backends need only one layout of the output.
    let (a, b, c) = (a.grid, b.grid, c.grid);
    let (a, b, c) = if c.row_stride == 1 && (c.rows > 1 || c.column_stride != 1) {
        (a, b, c)
    } else {
        (b.transposed(), a.transposed(), c.transposed())
    };
    call.run(Routine::Gemm { alpha, a, b, beta, c })
}

/// `y = alpha * a * x + beta * y`.
pub fn gemv(sink: Sink<'_>, alpha: f64, a: View<'_>, x: View<'_>, beta: f64, y: View<'_>) -> Result<()> {
    let (given, taken) = (length(&x)?, length(&y)?);
    let fit = (a.grid.rows, a.grid.columns) == (taken, given);
    ensure!(fit, Argument, "a is {a}, but x has {given} elements and y has {taken}");
    let call = Call::writing(sink, &[("a", a), ("x", x)], ("y", y))?;
    if alpha == 0.0 || a.is_empty() {
        return call.scale_output(beta);
    }
    call.run(Routine::Gemv { alpha, a: a.grid, x: x.grid, beta, y: y.grid })
}

/// `y += alpha * x`.
pub fn axpy(sink: Sink<'_>, alpha: f64, x: View<'_>, y: View<'_>) -> Result<()> {
    check_lengths(&x, &y)?;
    let inputs = [("x", x)];
    let call = Call::writing(sink, if x.grid == y.grid { &[] } else { &inputs }, ("y", y))?;
    if alpha == 0.0 || y.is_empty() {
        return Ok(());
    }
    call.run(Routine::Axpy { alpha, x: x.grid, y: y.grid })
}

/// `x *= alpha`. Even 0 multiplies, so NaN stays NaN.
pub fn scal(sink: Sink<'_>, alpha: f64, x: View<'_>) -> Result<()> {
    length(&x)?;
    let call = Call::writing(sink, &[], ("x", x))?;
    if x.is_empty() { Ok(()) } else { call.run(Routine::Scal { alpha, x: x.grid }) }
}

/// The sum of the products of the elements of `x` and `y`.
pub fn dot(stream: &'static Stream, x: View<'_>, y: View<'_>) -> Result<f64> {
    check_lengths(&x, &y)?;
    call::reduce(stream, &[("x", x), ("y", y)], |result| Routine::Dot { x: x.grid, y: y.grid, result })
}

/// The Euclidean norm, with no overflow or underflow on the way.
pub fn nrm2(stream: &'static Stream, x: View<'_>) -> Result<f64> {
    length(&x)?;
    call::reduce(stream, &[("x", x)], |result| Routine::Nrm2 { x: x.grid, result })
}

fn length(vector: &View<'_>) -> Result<u64> {
    ensure!(vector.grid.columns == 1, Argument, "a {vector} matrix was given for a vector");
    Ok(vector.grid.rows)
}

fn check_lengths(x: &View<'_>, y: &View<'_>) -> Result<()> {
    let (x, y) = (length(x)?, length(y)?);
    ensure!(x == y, Argument, "x has {x} elements, but y has {y}");
    Ok(())
}

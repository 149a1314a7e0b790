//! What every BLAS call has in common: the checks of its operands, and queueing it.

use crate::Result;
use crate::array::{self, View};
use crate::backend::{Op, Routine};
use crate::element::{DataType, Scalar};
use crate::stream::{Sink, Stream, Use};
use crate::transfer::Stage;
use smallvec::SmallVec;

/// An operand, and its name in the routine's documentation.
type Named<'a> = (&'static str, View<'a>);

/// Operands that were found fit for each other.
pub struct Call<'a> {
    sink: Sink<'a>,
    uses: SmallVec<[Use<'a>; 4]>,
    output: View<'a>,
}

/// Checks that all the operands are on the stream's device and of `first`'s type, and returns their reads.
fn check<'a>(stream: &Stream, first: &Named<'a>, inputs: &[Named<'a>]) -> Result<SmallVec<[Use<'a>; 4]>> {
    stream.device().check_health()?;
    let (reference, dtype) = (first.0, first.1.dtype());
    first.1.buffer.check_on(stream, reference)?;
    for (name, view) in inputs {
        view.buffer.check_on(stream, name)?;
        ensure!(view.dtype() == dtype, Argument, "{name} is {}, but {reference} is {dtype}", view.dtype());
    }
    let real = matches!(dtype, DataType::Float32 | DataType::Float64);
    ensure!(real, Unsupported, "the operands are {dtype}, but must be FLOAT32 or FLOAT64");
    Ok(inputs.iter().map(|(_, view)| view.read()).collect())
}

impl<'a> Call<'a> {
    pub fn writing(sink: Sink<'a>, inputs: &[Named<'a>], output: Named<'a>) -> Result<Self> {
        let mut uses = check(sink.stream(), &output, inputs)?;
        let (target, output) = output;
        output.check_writable(target)?;
        for (name, input) in inputs {
            ensure!(!output.overlaps(input), Argument, "the output {target} overlaps the input {name}");
        }
        uses.push(output.write());
        Ok(Self { sink, uses, output })
    }

    /// Queues a routine on these operands, none of which is empty.
    pub fn run(&self, routine: Routine) -> Result<()> {
        // SAFETY: the routines of this module's parent are made of the checked views' grids.
        unsafe { self.sink.submit(&self.uses, &[Op::Blas(routine)]) }
    }

    /// All that is left of a call whose product is zero.
    pub fn scale_output(&self, beta: f64) -> Result<()> {
        let x = self.output.grid;
        if beta == 1.0 || self.output.is_empty() {
            Ok(())
        } else if beta == 0.0 {
            array::fill(self.sink, self.output, Scalar::Int(0))
        } else {
            self.run(Routine::Scal { alpha: beta, x: if x.runs_down() { x } else { x.transposed() } })
        }
    }
}

/// Runs a routine that leaves one number at the address given to it, and waits for that number.
pub fn reduce(
    stream: &'static Stream,
    inputs: &[Named<'_>],
    routine: impl FnOnce(u64) -> Routine,
) -> Result<f64> {
    // A GPU writes to pinned memory, so that nobody waits for it while holding the stream's lock.
    let stage;
    let mut uses = check(stream, &inputs[0], inputs)?;
    let (first, mut local) = (inputs[0].1, 0u64);
    if first.is_empty() {
        return Ok(0.0);
    }
    let mut result = &raw mut local as u64;
    if stream.device().is_gpu() {
        stage = Stage::take(stream, 8, 8)?;
        uses.push(stage.write());
        result = stage.address();
    }
    // SAFETY: the routine reads the checked views and writes `result`; the CPU has done so when this returns.
    unsafe { stream.submit(&uses, &[Op::Blas(routine(result))]) }?;
    stream.synchronize()?;
    // SAFETY: the result is aligned host memory, and the work that writes it is done.
    Ok(unsafe {
        match first.dtype() {
            DataType::Float32 => (result as *const f32).read().into(),
            _ => (result as *const f64).read(),
        }
    })
}

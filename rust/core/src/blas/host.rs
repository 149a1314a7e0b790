//! BLAS on bare host pointers, on whichever device is quicker. It is what the standard ABI calls.

use super::journal::Journal;
use super::{Factor, Factors, Grid, Kind, Routine, Shape, panels, shapes};
use crate::array::{Access, Operand, Staged};
use crate::backend::{self, Storage};
use crate::device::Device;
use crate::element::DataType;
use crate::runtime::Runtime;
use crate::transfer::{self, RawMemory};
use crate::{Error, Result, crew};
use crossbeam_utils::CachePadded;
use smallvec::SmallVec;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Once};

/// The `ferrule.blas.device` setting.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    Auto,
    Cpu,
    Gpu,
}

impl std::str::FromStr for Placement {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let known = [("auto", Self::Auto), ("cpu", Self::Cpu), ("gpu", Self::Gpu)];
        known
            .into_iter()
            .find_map(|(name, value)| (name == text).then_some(value))
            .ok_or("it must be auto, cpu or gpu")
    }
}

static PLACEMENT: LazyLock<Placement> = LazyLock::new(|| {
    let setting = Runtime::get().settings().parsed("ferrule.blas.device");
    setting
        .inspect_err(|error| say(format_args!("{error}; using auto")))
        .ok()
        .flatten()
        .unwrap_or(Placement::Auto)
});

/// Calls and floating-point operations, on the CPU and then on the GPU. Threads spread over the rows.
static COUNTERS: [CachePadded<[AtomicU64; 4]>; crew::STRIPES] =
    [const { CachePadded::new([const { AtomicU64::new(0) }; 4]) }; crew::STRIPES];

/// The calls on the CPU, their floating-point operations, and the same two for the GPU.
pub fn counters() -> [u64; 4] {
    std::array::from_fn(|index| COUNTERS.iter().map(|row| row[index].load(Relaxed)).sum())
}

/// The index of the GPU that calls may run on, or `None` if all run on the CPU.
pub fn gpu() -> Result<Option<usize>> {
    match *PLACEMENT {
        Placement::Cpu => Ok(None),
        Placement::Auto => Runtime::get().default_gpu(),
        Placement::Gpu => Ok(Runtime::get().default_gpu()?.or(Some(0))),
    }
}

/// Writes one line to stderr. Unlike `eprintln!`, it does not panic if nobody is reading.
pub fn say(message: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("Ferrule: {message}\n").as_bytes());
}

/// Runs a routine on the operands that its kind names. If the GPU fails, the CPU does what is left.
///
/// # Safety
/// The operands must be valid host memory whose shapes fit the routine, and an output must overlap no input.
#[inline]
pub unsafe fn run(kind: Kind, alpha: f64, beta: f64, operands: &[Grid]) {
    let routine = shapes::routine(kind, Factor::Value(alpha), Factor::Value(beta), operands);
    let work = if alpha == 0.0 { 0 } else { operations(&routine) };
    // No GPU gains on a call that one core does in the time of two transfers.
    let worth_asking = *PLACEMENT == Placement::Gpu || (*PLACEMENT == Placement::Auto && work > 1 << 24);
    // SAFETY: the caller's promise.
    let on_gpu = worth_asking && unsafe { try_gpu(&routine, alpha, beta, work) };
    if let Some(op) = routine.settle().filter(|_| !worth_asking) {
        // SAFETY: as above.
        unsafe { backend::cpu::run(&op) };
    }
    let row = &COUNTERS[crew::own_stripe()][2 * usize::from(on_gpu)..];
    row[0].fetch_add(1, Relaxed);
    row[1].fetch_add(work, Relaxed);
}

fn operations(Routine { kind, a, b, c, .. }: &Routine) -> u64 {
    use Kind::*;
    let stored =
        |grid: &Grid, shape: &Shape| if shape.storage == Storage::Full { grid.len() / 2 } else { grid.len() };
    match kind {
        Copy | Swap => 0,
        Scal => c.len(),
        Asum | Iamax => a.len(),
        Rotate(_) => 6 * c.len(),
        Axpy | Dot | Nrm2 | Gemv => 2 * a.len(),
        Multiply { shape, symmetric } => stored(a, shape) << (1 + u32::from(*symmetric)),
        TriangularVector { shape, .. } => 2 * stored(a, shape),
        Ger => 2 * c.len(),
        Syr(shape) => 2 * stored(c, shape),
        Syr2(shape) => 4 * stored(c, shape),
        Gemm | Symm { .. } => 2 * a.len() * b.columns,
        Syrk { .. } | TriangularMatrix { .. } => a.len() * c.columns,
        Syr2k { .. } => 2 * a.len() * c.columns,
    }
}

/// Does the work, and returns whether the GPU did all of it.
#[inline(never)]
unsafe fn try_gpu(routine: &Routine, alpha: f64, beta: f64, work: u64) -> bool {
    static FIRST_FAILURE: Once = Once::new();
    // SAFETY: only the routine's operands are copied, and the caller vouches for them.
    let journal = unsafe { Journal::new() };
    let attempt = || {
        let Some(device) = choose(routine, work)? else { return Ok(false) };
        // SAFETY: the caller's promise.
        unsafe { run_on(device, &journal, routine, alpha, beta) }.map(|()| true)
    };
    let done = crate::error::catch_panic(attempt).unwrap_or_else(|error: Error| {
        FIRST_FAILURE.call_once(|| {
            say(format_args!("a BLAS call failed on the GPU, so the CPU does such calls: {error}"))
        });
        false
    });
    if !done {
        // SAFETY: the caller's promise.
        unsafe { journal.finish(*routine) };
    }
    done
}

fn choose(routine: &Routine, work: u64) -> Result<Option<&'static Device>> {
    let runtime = Runtime::get();
    // A stride of 0 makes each step depend on the last.
    if shapes::operands(routine).any(|grid| grid.rows > 1 && grid.columns == 1 && grid.row_stride == 0) {
        return Ok(None);
    } else if *PLACEMENT == Placement::Gpu {
        return gpu()?.map(|index| runtime.gpu(index)).transpose();
    }
    // In seconds, with round figures: a core's vector unit, a bus fed by the host's threads, and a GPU's FMA units.
    let (size, work) = (routine.dtype().size() as f64, work as f64);
    let on_cpu = work * size / (crew::size() as f64 * 200e9);
    let elements = shapes::operands(routine).chain([routine.c]).map(|grid| grid.len()).sum::<u64>();
    let transfers = 100e-6 + elements as f64 * size / (crew::size().min(4) as f64 * 5e9);
    let Some(index) = (transfers < on_cpu).then(gpu).transpose()?.flatten() else {
        return Ok(None);
    };
    let device = runtime.gpu(index)?;
    let properties = device.properties();
    // Only the data-centre parts, whose capabilities end in 0, are quick at FP64.
    let slow = routine.dtype() == DataType::Float64 && !matches!(properties.compute_capability, (6..=10, 0));
    let rate = f64::from(properties.multiprocessors) * if slow { 5e9 } else { 150e9 };
    Ok((transfers + work / rate < on_cpu).then_some(device))
}

/// If it fails, `memory` can finish the routine.
pub(crate) unsafe fn run_on(
    device: &'static Device,
    memory: &Journal,
    routine: &Routine,
    alpha: f64,
    beta: f64,
) -> Result<()> {
    // A stream of its own lets each thread's transfers overlap the others' work.
    let lease = device.new_stream()?;
    let stream = lease.stream();
    let hosts: SmallVec<[_; 3]> = shapes::operands(routine).map(|grid| Operand::Host(memory, grid)).collect();
    if let (Kind::Gemm, [a, b, c]) = (routine.kind, &hosts[..]) {
        return panels::multiply(stream.sink(), alpha, beta, [a, b, c]);
    }
    let accesses: SmallVec<[_; 3]> = shapes::accesses(routine.kind, routine.beta).collect();
    // With an `alpha` of 0 the inputs need not be readable, so they get room and nothing is uploaded.
    let upload = |access| if access == Access::Read && alpha == 0.0 { Access::Write } else { access };
    let staged =
        hosts.iter().zip(&accesses).map(|(host, access)| Staged::new(stream.sink(), host, upload(*access)));
    let staged = staged.collect::<Result<SmallVec<[_; 3]>>>()?;
    let views = staged.iter().map(Staged::view).collect::<Result<SmallVec<[_; 3]>>>()?;
    super::run_on_copies(stream.sink(), routine.kind, Factors::Values(alpha, beta), &views)?;

    // An output that is also an input comes home whole before any of it is overwritten.
    let mut results = SmallVec::<[_; 2]>::new();
    for ((staged, view), (host, access)) in staged.iter().zip(&views).zip(hosts.iter().zip(accesses)) {
        match access {
            Access::Read => {}
            Access::Write => staged.write_back()?,
            Access::Update => {
                let mut words = vec![0u64; view.buffer.bytes().div_ceil(8) as usize];
                // SAFETY: the vector has room for the buffer.
                let copy = unsafe { RawMemory::at(words.as_mut_ptr() as u64, view.buffer.bytes()) };
                transfer::download(stream, crate::array::Slice::whole(view.buffer), &copy)?;
                let address = words.as_ptr() as u64 + (view.grid.address - view.buffer.address());
                results.push((host.grid(), Grid { address, ..view.grid }, words));
            }
        }
    }
    // SAFETY: the caller vouches for the outputs, and each copy has their shape.
    results.iter().for_each(|(to, from, _)| unsafe { commit(routine.kind, *to, *from) });
    Ok(())
}

/// Copies the part of an output that the routine writes. The other triangle may be another thread's.
unsafe fn commit(kind: Kind, to: Grid, from: Grid) {
    let lower = match kind {
        Kind::Syrk { lower } | Kind::Syr2k { lower } => Some(lower),
        Kind::Syr(shape) | Kind::Syr2(shape) if shape.storage == Storage::Full => {
            Some(shape.is_lower() != shape.transposed)
        }
        _ => None,
    };
    let (to, from, lower) = if to.runs_down() {
        (to, from, lower)
    } else {
        (to.transposed(), from.transposed(), lower.map(|lower| !lower))
    };
    let copy = |to: Grid, from| {
        // SAFETY: the caller's promise.
        (to.len() > 0).then(|| unsafe { backend::cpu::run(&backend::Op::Convert { to, from }) })
    };
    let Some(lower) = lower else { return copy(to, from).unwrap_or(()) };
    for column in 0..to.columns {
        let (first, rows) = if lower { (column, to.rows - column) } else { (0, column + 1) };
        copy(to.block(first, column, rows, 1), from.block(first, column, rows, 1));
    }
}

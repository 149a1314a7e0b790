//! Code that is loaded on a GPU.

use super::{Kernel, backend};
use crate::array::Slice;
use crate::backend::Op;
use crate::memory::Buffer;
use crate::runtime::Runtime;
use crate::stream::{Sink, Stream, Use};
use crate::{Arc, Result};

/// Kernels and their variables. Each load has variables of its own.
#[derive(Clone)]
pub struct Module {
    /// A launch reads it and setting a variable writes it, which orders the two.
    pub(super) object: Arc<Buffer>,
}

impl Module {
    /// Compiles CUDA C for the stream's GPU, or takes it from the cache, and loads it.
    ///
    /// # Safety
    /// The kernels must keep to the memory that they are given.
    pub unsafe fn compile(stream: &'static Stream, source: &str, options: &[String]) -> Result<Self> {
        let (cuda, (major, minor)) =
            (backend(stream.device())?.cuda_major(), stream.device().properties().compute_capability);
        let image = Runtime::get().compiler().compile(cuda, 10 * major + minor, source, options)?;
        // SAFETY: the caller's promise.
        unsafe { Self::load(stream, &image) }
    }

    /// Loads PTX, a cubin or a fat binary.
    ///
    /// # Safety
    /// As for `compile`.
    pub unsafe fn load(stream: &'static Stream, image: &[u8]) -> Result<Self> {
        let (device, image) = (stream.device(), image.strip_prefix("\u{feff}".as_bytes()).unwrap_or(image));
        let (backend, (stated, given)) = (backend(device)?, (stated_size(image), image.len() as u64));
        ensure!(given > 0, Argument, "the code is empty");
        ensure!(
            stated <= given,
            Argument,
            "the code is cut short: its header says {stated} bytes, but it has {given}"
        );
        let image = [image, &[0]].concat();
        // SAFETY: the caller's promise, and the checks above.
        let object = device.with_relief(|| unsafe { backend.load_module(&image) })?;
        Ok(Self { object: Buffer::standing_for(stream, object) })
    }

    /// A kernel by its name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let device = self.object.device();
        let backend = backend(device)?;
        // SAFETY: the module is live.
        let function = device.with_relief(|| unsafe { backend.function(self.object.address(), name) })?;
        Ok(Kernel { module: self.clone(), name: name.into(), function })
    }

    /// Queues a copy of `values` to the start of a variable.
    pub fn set_variable(&self, sink: Sink<'_>, name: &str, values: Slice<'_>) -> Result<()> {
        let device = self.object.device();
        self.object.check_on(sink.stream(), "the module")?;
        values.buffer().check_on(sink.stream(), "the array")?;
        // SAFETY: the module is live.
        let (to, room) =
            device.checked(|| unsafe { backend(device)?.symbol(self.object.address(), name) })?;
        let (from, bytes) = (values.address(), values.bytes());
        ensure!(bytes <= room, Argument, "{name} has {room} bytes, but the array has {bytes}");
        let ops = [Op::Copy { to, from, bytes }];
        // SAFETY: the copy is inside the array and the variable.
        unsafe {
            sink.submit(&[values.view().read(), Use::write(&self.object)], &ops[..usize::from(bytes > 0)])
        }
    }
}

/// The size that a binary's header claims. The driver is told no size, and would read past a truncated one.
fn stated_size(image: &[u8]) -> u64 {
    let field = |at: usize, bytes: usize| {
        let bytes = image.get(at..at + bytes).unwrap_or_default();
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    };
    let table_end = |offset, entry, count| field(offset, 8).saturating_add(field(entry, 2) * field(count, 2));
    match image {
        // The program headers and the section headers of ELF, which come last in a cubin.
        [0x7f, b'E', b'L', b'F', ..] => table_end(32, 54, 56).max(table_end(40, 58, 60)).max(64),
        // The header of a fat binary, and its contents.
        [0x50, 0xed, 0x55, 0xba, ..] => field(8, 8).saturating_add(field(6, 2)).max(16),
        _ => 0,
    }
}

//! Checks a launch as far as the driver can tell, and queues it.

use super::{Geometry, Module, Texture};
use crate::Result;
use crate::array::{Slice, View};
use crate::backend::{Function, Launch, Op};
use crate::element::DataType;
use crate::stream::{Sink, Use};
use smallvec::SmallVec;

/// The same on every GPU that CUDA 12 supports.
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];

/// A kernel, which keeps its module loaded.
#[derive(Clone)]
pub struct Kernel {
    pub(super) module: Module,
    pub(super) name: String,
    pub(super) function: Function,
}

/// What a kernel is given.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// Elements, as a pointer, and whether the kernel may write them.
    Array(View<'a>, bool),
    /// One value, in the low bits.
    Scalar(DataType, u64),
    /// A struct by value: its size in bytes, and the words that hold them.
    Struct(usize, &'a [u64]),
    /// A `cudaTextureObject_t`.
    Texture(&'a Texture),
}

/// The arguments of a launch, as they are collected.
pub(super) struct Call<'a> {
    uses: SmallVec<[Use<'a>; 8]>,
    launch: Box<Launch>,
}

impl<'a> Call<'a> {
    pub fn new(kernel: &'a Kernel, geometry: Geometry) -> Self {
        let launch = Launch {
            function: kernel.function.raw,
            geometry,
            words: Vec::with_capacity(16),
            starts: Vec::with_capacity(16),
        };
        Self { uses: SmallVec::from_elem(Use::read(&kernel.module.object), 1), launch: Box::new(launch) }
    }

    pub fn push(&mut self, words: &[u64], uses: &[Use<'a>]) {
        self.launch.starts.push(self.launch.words.len());
        self.launch.words.extend_from_slice(words);
        self.uses.extend_from_slice(uses);
    }

    pub fn submit(self, sink: Sink<'_>) -> Result<()> {
        self.uses
            .iter()
            .try_for_each(|used| used.buffer.check_on(sink.stream(), "the kernel or an argument"))?;
        let count = usize::from(!self.launch.geometry.grid.contains(&0));
        // SAFETY: whoever loaded the module vouched for its kernels.
        unsafe { sink.submit(&self.uses, &[Op::Launch(self.launch)][..count]) }
    }
}

impl Kernel {
    /// Queues a launch. One with no blocks does nothing.
    pub fn launch(&self, sink: Sink<'_>, geometry: Geometry, arguments: &[Argument<'_>]) -> Result<()> {
        self.check_geometry(geometry)?;
        let (name, given, sizes) = (&self.name, arguments.len(), self.function.parameters.as_deref());
        let wanted = sizes.map_or(given, <[_]>::len);
        ensure!(given == wanted, Argument, "{name} takes {wanted} arguments, but {given} were given");
        let mut call = Call::new(self, geometry);
        for (index, argument) in arguments.iter().enumerate() {
            let size = match *argument {
                Argument::Array(view, writes) => {
                    let slice =
                        Slice::packed(view).ok_or_else(|| error!(Argument, "argument {index} has gaps"))?;
                    call.push(
                        &[slice.address()],
                        &[Use { buffer: view.buffer, writes: writes && !view.buffer.is_read_only() }],
                    );
                    8
                }
                Argument::Scalar(dtype, bits) => {
                    call.push(&[bits], &[]);
                    dtype.size() as usize
                }
                Argument::Struct(bytes, words) => {
                    call.push(words, &[]);
                    bytes
                }
                Argument::Texture(texture) => {
                    call.push(
                        &[texture.object.address()],
                        &[Use::read(&texture.object), Use::read(&texture.memory)],
                    );
                    8
                }
            };
            let wanted = sizes.map_or(size, |sizes| sizes[index]);
            ensure!(
                size == wanted,
                Argument,
                "argument {index} of {name} has {size} bytes, but the parameter has {wanted}"
            );
        }
        call.submit(sink)
    }

    fn check_geometry(&self, Geometry { grid, block, shared_bytes }: Geometry) -> Result<()> {
        let Function { max_threads, max_shared_bytes, .. } = self.function;
        let (name, within) =
            (&self.name, |given: [u64; 3], limit: [u64; 3]| (0..3).all(|axis| given[axis] <= limit[axis]));
        ensure!(
            within(grid, MAX_GRID),
            Argument,
            "the grid is {grid:?} blocks, but the limit is {MAX_GRID:?}"
        );
        let fits = within(block, MAX_BLOCK) && (1..=max_threads).contains(&block.iter().product());
        ensure!(
            fits,
            Argument,
            "a block is {block:?} threads, but {name} takes 1 to {max_threads}, within {MAX_BLOCK:?}"
        );
        ensure!(
            shared_bytes <= max_shared_bytes,
            Argument,
            "{name} can have {max_shared_bytes} bytes of dynamic shared memory, not {shared_bytes}"
        );
        Ok(())
    }
}

//! Arrays in files. A format only reads and writes a header; the elements move as any other host memory's do.

mod disk;
mod foreign;
mod npy;
mod replace;
mod safetensors;

use crate::array::Slice;
use crate::element::DataType;
use crate::stream::Stream;
use crate::transfer::{self, Direction};
use crate::{Error, Kind, Result};
use disk::{Range, Source, named, truncated};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// A tensor as a file holds it.
#[derive(Debug)]
pub struct Entry {
    /// The type of the elements.
    pub dtype: DataType,
    /// The size of each dimension. A scalar has none.
    pub shape: Vec<u64>,
    /// The number of elements.
    pub length: u64,
    /// Whether the first index varies fastest, as in Fortran.
    pub column_major: bool,
    big_endian: bool,
    offset: u64,
}

impl Entry {
    /// A row-major, little-endian tensor at `offset`, which must be wholly inside the file.
    fn new(source: &Source, offset: u64, dtype: DataType, shape: Vec<u64>) -> io::Result<Self> {
        let sizes = length_of(&shape).and_then(|length| Some((length, dtype.bytes(length).ok()?)));
        let (length, bytes) =
            sizes.ok_or_else(|| disk::invalid(format!("the shape {shape:?} is too large")))?;
        if offset.saturating_add(bytes) > source.bytes {
            let what = format!("{length} elements of {dtype} at byte {offset}");
            return Err(truncated(&what, offset.saturating_add(bytes), source.bytes));
        }
        Ok(Self { dtype, shape, length, column_major: false, big_endian: false, offset })
    }
}

/// `None` if the product overflows, or a dimension is too large for a signed size.
fn length_of(shape: &[u64]) -> Option<u64> {
    shape.iter().try_fold(1u64, |length, &size| length.checked_mul(size).filter(|_| size <= i64::MAX as u64))
}

/// What a header says.
#[derive(Default)]
struct Contents {
    /// A tensor of a type that no array has is the reason why. It does not stop the others from being read.
    tensors: BTreeMap<String, std::result::Result<Entry, String>>,
    metadata: BTreeMap<String, String>,
}

impl From<Entry> for Contents {
    fn from(entry: Entry) -> Self {
        Self { tensors: [(String::new(), Ok(entry))].into(), ..Self::default() }
    }
}

/// An open file whose header has been checked against its size. A lone tensor's name is empty.
pub struct TensorFile {
    path: PathBuf,
    source: Source,
    contents: Contents,
}

impl TensorFile {
    /// Opens a NumPy `.npy` file.
    pub fn npy(path: &Path) -> Result<Self> {
        Self::open(path, |source| npy::parse(source).map(Contents::from))
    }

    /// Opens a safetensors file.
    pub fn safetensors(path: &Path) -> Result<Self> {
        Self::open(path, safetensors::parse)
    }

    /// Opens `length` little-endian elements of any file, from the byte at `offset`.
    pub fn range(path: &Path, offset: u64, dtype: DataType, length: u64) -> Result<Self> {
        dtype.bytes(length)?;
        Self::open(path, |source| Entry::new(source, offset, dtype, vec![length]).map(Contents::from))
    }

    fn open(path: &Path, parse: impl FnOnce(&Source) -> io::Result<Contents>) -> Result<Self> {
        let source = Source::open(path).map_err(named(path))?;
        let contents = parse(&source).map_err(named(path))?;
        Ok(Self { path: path.into(), source, contents })
    }

    /// The tensors' names, sorted.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.contents.tensors.keys()
    }

    /// The texts that the writer attached.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.contents.metadata
    }

    /// The tensor of this name, if an array can hold it.
    pub fn entry(&self, name: &str) -> Result<&Entry> {
        let path = self.path.display();
        let entry = self.contents.tensors.get(name);
        let entry = entry.ok_or_else(|| error!(Argument, "{path} has no tensor '{name}'"))?.as_ref();
        entry.map_err(|cause| Error::new(Kind::Io(io::ErrorKind::InvalidData), format!("{path}: {cause}")))
    }

    /// Queues a copy of each named tensor into its array. The file has been read when this returns.
    pub fn read<'a>(
        &self,
        stream: &'static Stream,
        targets: impl IntoIterator<Item = (&'a str, Slice<'a>)>,
    ) -> Result<()> {
        let mut pairs = Vec::new();
        for (name, array) in targets {
            let &Entry { dtype, length, big_endian, offset, .. } = self.entry(name)?;
            let (file, path) = (&self.source.file, &*self.path);
            pairs.push((array, Range { file, path, offset, dtype, length, big_endian }));
        }
        // In the file's order, so that a disk can read ahead.
        pairs.sort_by_key(|(_, range)| range.offset);
        transfer::transfer_all(stream, Direction::Read, &pairs)
    }
}

/// An array and the shape to write it with.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    array: Slice<'a>,
    shape: &'a [u64],
}

impl<'a> Tensor<'a> {
    /// Checks that the shape has the array's length.
    pub fn new(array: Slice<'a>, shape: &'a [u64]) -> Result<Self> {
        let length = array.length();
        ensure!(length_of(shape) == Some(length), Argument, "an array of {length} is not {shape:?}");
        Ok(Self { array, shape })
    }

    fn dtype(&self) -> DataType {
        self.array.view().dtype()
    }
}

/// Makes or replaces a `.npy` file, wholly or not at all.
pub fn write_npy(stream: &'static Stream, path: &Path, tensor: Tensor<'_>, column_major: bool) -> Result<()> {
    write(stream, path, &npy::header(tensor, column_major)?, &[tensor])
}

/// Makes or replaces a safetensors file of row-major tensors, wholly or not at all.
pub fn write_safetensors(
    stream: &'static Stream,
    path: &Path,
    tensors: &BTreeMap<&str, Tensor<'_>>,
    metadata: &BTreeMap<&str, &str>,
) -> Result<()> {
    let (header, in_order) = safetensors::lay_out(tensors, metadata)?;
    write(stream, path, &header, &in_order)
}

/// Writes the header, and the tensors one after another.
fn write(stream: &'static Stream, path: &Path, header: &[u8], tensors: &[Tensor<'_>]) -> Result<()> {
    let replacement = replace::Replacement::begin(path).map_err(named(path))?;
    let mut file = replacement.file();
    file.write_all(header).map_err(named(path))?;
    let (mut offset, mut pairs) = (header.len() as u64, Vec::new());
    for tensor in tensors {
        let (dtype, length) = (tensor.dtype(), tensor.array.length());
        pairs.push((tensor.array, Range { file, path, offset, dtype, length, big_endian: false }));
        offset += tensor.array.bytes();
    }
    transfer::transfer_all(stream, Direction::Write, &pairs)?;
    replacement.commit().map_err(named(path))
}

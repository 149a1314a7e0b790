//! A file as host memory. It is read and written by position, never mapped: a mapped file that another process
//! truncates is a SIGBUS.

use crate::element::DataType;
use crate::transfer::{Direction, HostMemory, Span};
use crate::{Error, Kind, Result};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

/// Puts the file's name before the cause.
pub fn named(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::new(Kind::Io(cause.kind()), format!("{}: {cause}", path.display()))
}

pub fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

pub fn truncated(what: &str, needed: u64, held: u64) -> io::Error {
    let cause = format!("the file is truncated: it needs {needed} bytes for {what}, but has {held}");
    io::Error::new(ErrorKind::UnexpectedEof, cause)
}

pub fn check_regular(metadata: &Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => Err(invalid("it is a directory")),
        _ => Err(invalid("it is a pipe, a socket or a device, not a regular file")),
    }
}

fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset).map_err(|error| match error.kind() {
        kind @ ErrorKind::UnexpectedEof => io::Error::new(kind, "the file was truncated while it was read"),
        _ => error,
    })
}

/// A regular file that is open for reading, and its size then.
pub struct Source {
    pub file: File,
    pub bytes: u64,
}

impl Source {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Without the flag, opening a pipe waits for a writer. It has no effect on a regular file.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        let metadata = file.metadata()?;
        check_regular(&metadata)?;
        Ok(Self { file, bytes: metadata.len() })
    }

    /// Enough of the first bytes to tell the format, or all of a shorter file.
    pub fn start(&self) -> io::Result<Vec<u8>> {
        self.header(self.bytes.min(32))
    }

    /// The first `bytes`, which the caller has bounded.
    pub fn header(&self, bytes: u64) -> io::Result<Vec<u8>> {
        if bytes > self.bytes {
            return Err(truncated("its header", bytes, self.bytes));
        }
        let mut header = vec![0; bytes as usize];
        read_at(&self.file, &mut header, 0).map(|()| header)
    }
}

/// `length` elements of a file, from the byte at `offset`.
pub struct Range<'a> {
    pub file: &'a File,
    pub path: &'a Path,
    pub offset: u64,
    pub dtype: DataType,
    pub length: u64,
    /// Only a range that is read can be.
    pub big_endian: bool,
}

impl Range<'_> {
    fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        fn reverse_each<const N: usize>(bytes: &mut [u8]) {
            bytes.as_chunks_mut::<N>().0.iter_mut().for_each(|element| element.reverse());
        }
        read_at(self.file, bytes, offset)?;
        match (self.big_endian, self.dtype.size()) {
            (true, 2) => reverse_each::<2>(bytes),
            (true, 4) => reverse_each::<4>(bytes),
            (true, 8) => reverse_each::<8>(bytes),
            _ => {}
        }
        Ok(())
    }
}

impl HostMemory for Range<'_> {
    fn element(&self) -> Option<DataType> {
        Some(self.dtype)
    }

    fn bytes(&self) -> u64 {
        self.length * self.dtype.size()
    }

    /// Each batch is a system call.
    fn batch_bytes(&self) -> u64 {
        256 << 10
    }

    unsafe fn copy(&self, direction: Direction, span: Span, packed: *mut u8) -> Result<()> {
        for (offset, at) in span.runs() {
            let (offset, run) = (
                self.offset + offset,
                std::ptr::slice_from_raw_parts_mut(packed.wrapping_add(at), span.run as usize),
            );
            match direction {
                // SAFETY: the caller vouches for the run, and the system fills it before any of it is read.
                Direction::Read => self.read(unsafe { &mut *run }, offset),
                // SAFETY: the caller vouches for the run, which only the system reads.
                Direction::Write => self.file.write_all_at(unsafe { &*run }, offset),
            }
            .map_err(named(self.path))?;
        }
        Ok(())
    }
}

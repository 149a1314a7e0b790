//! The header of NumPy's `.npy` format, versions 1 to 3.

use super::disk::{Source, invalid};
use super::{Entry, Tensor, foreign};
use crate::Result;
use crate::element::DataType::{self, *};
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use std::io;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limits.
const MAX_HEADER: u64 = 10_000;
const MAX_DIMENSIONS: usize = 64;

/// A header of a plain type has two. The parser recurses and backtracks at each, so many would overflow the stack.
const MAX_BRACKETS: usize = 4;

/// Each is a byte order, and then the code.
const TYPES: [(DataType, &str); 9] = [
    (Bool, "|b1"),
    (Int8, "|i1"),
    (Uint8, "|u1"),
    (Int16, "<i2"),
    (Int32, "<i4"),
    (Int64, "<i8"),
    (Float16, "<f2"),
    (Float32, "<f4"),
    (Float64, "<f8"),
];

pub fn parse(source: &Source) -> io::Result<Entry> {
    let structured = || invalid("a structured type is not supported; save each field as an array of its own");
    let bytes = header_bytes(source)?;
    if bytes.iter().skip(12).filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(structured());
    }
    let header = NpyHeader::from_reader(&bytes[..])
        .map_err(|cause| invalid(format!("the header is invalid: {cause}")))?;
    if header.uses_pickled_array() {
        return Err(invalid("it is an array of objects, which are a pickle that only Python can load"));
    }
    let DType::Plain(plain) = header.dtype() else { return Err(structured()) };
    let code = plain.to_string();
    let Some(&(dtype, _)) = TYPES.iter().find(|(_, known)| known[1..] == code[1..]) else {
        let known = TYPES.map(|(_, known)| &known[1..]).join(", ");
        return Err(invalid(format!("the type '{code}' is not supported; these are: {known}")));
    };
    Ok(Entry {
        column_major: header.order() == Order::Fortran,
        big_endian: plain.endianness() == Endianness::Big,
        ..Entry::new(source, bytes.len() as u64, dtype, header.shape().to_vec())?
    })
}

/// All that comes before the elements. Its size is checked here, since the parser allocates whatever is claimed.
fn header_bytes(source: &Source) -> io::Result<Vec<u8>> {
    let start = source.start()?;
    let (prefix, text) = match start.strip_prefix(MAGIC) {
        None => return Err(foreign::refusal(&start, ".npy")),
        Some(&[1, 0, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d]).into()),
        Some(&[major, minor, _, _, _, _, ..]) => {
            return Err(invalid(format!("version {major}.{minor} of the format is not supported")));
        }
        Some(_) => (12, 0),
    };
    if text > MAX_HEADER {
        return Err(invalid(format!("the header claims {text} bytes, and the limit is {MAX_HEADER}")));
    }
    source.header(prefix + text)
}

pub fn header(tensor: Tensor<'_>, column_major: bool) -> Result<Vec<u8>> {
    let (dtype, rank) = (tensor.dtype(), tensor.shape.len());
    let Some((_, code)) = TYPES.iter().find(|&&(known, _)| known == dtype) else {
        return Err(error!(Unsupported, "NumPy has no {dtype}; cast to FLOAT32, or write safetensors"));
    };
    ensure!(rank <= MAX_DIMENSIONS, Unsupported, "NumPy has at most {MAX_DIMENSIONS} dimensions, not {rank}");
    let options = WriteOptions::new_header_only()
        .dtype(DType::Plain(code.parse().expect("a code of NumPy's")))
        .shape(tensor.shape)
        .order(if column_major { Order::Fortran } else { Order::C });
    Ok(options.writer(Vec::new()).write_header_only().expect("a vector takes any write"))
}

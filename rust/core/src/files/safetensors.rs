//! The header of the safetensors format: its size in eight bytes, and then JSON.
//!
//! The crate's reader and writer want the whole file in memory, so only its description of a tensor is used.

use super::disk::{Source, invalid, truncated};
use super::{Contents, Entry, Tensor, foreign, length_of};
use crate::Result;
use crate::element::DataType::{self, *};
use safetensors::tensor::{Dtype, TensorInfo};
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::{fmt, io};

const PREFIX: u64 = 8;
/// The reference implementation's limit.
const MAX_HEADER: u64 = 100_000_000;
const METADATA: &str = "__metadata__";

fn stored(dtype: DataType) -> Dtype {
    match dtype {
        Bool => Dtype::BOOL,
        Int8 => Dtype::I8,
        Uint8 => Dtype::U8,
        Int16 => Dtype::I16,
        Int32 => Dtype::I32,
        Int64 => Dtype::I64,
        Float16 => Dtype::F16,
        Bfloat16 => Dtype::BF16,
        Float32 => Dtype::F32,
        Float64 => Dtype::F64,
    }
}

#[derive(Default, Serialize)]
struct Header {
    #[serde(rename = "__metadata__", skip_serializing_if = "BTreeMap::is_empty")]
    metadata: BTreeMap<String, String>,
    #[serde(flatten)]
    tensors: BTreeMap<String, TensorInfo>,
}

/// A derived reader would silently keep the last of two tensors that have one name.
impl<'de> Visitor<'de> for Header {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA {
                self.metadata = map.next_value::<Option<_>>()?.unwrap_or_default();
            } else if self.tensors.insert(name.clone(), map.next_value()?).is_some() {
                return Err(Error::custom(format!("the tensor '{name}' appears twice")));
            }
        }
        Ok(self)
    }
}

/// Whether a file starts as this format does, which has no magic number.
pub fn begins(start: &[u8]) -> bool {
    matches!(
        start,
        [_, _, _, _, _, _, _, _, b'{', ..]
            | [_, _, _, _, 0, 0, 0, 0]
            | [_, _, _, _, 0, 0, 0, 0, b' ' | b'\t' | b'\n' | b'\r', ..]
    )
}

pub fn parse(source: &Source) -> io::Result<Contents> {
    let (Header { metadata, tensors }, base) = read_header(source)?;
    let mut in_order = Vec::from_iter(tensors);
    in_order.sort_by_key(|(_, info)| info.data_offsets);
    let (mut tensors, mut covered) = (BTreeMap::new(), 0);
    for (name, TensorInfo { dtype, shape, data_offsets: (start, end) }) in in_order {
        let (start, end) = (start as u64, end as u64);
        let shape: Vec<_> = shape.into_iter().map(|size| size as u64).collect();
        let bits = length_of(&shape).map(|length| u128::from(length) * dtype.bitsize() as u128);
        if bits.is_none() || bits != end.checked_sub(start).map(|bytes| u128::from(bytes) * 8) {
            let cause =
                format!("the tensor '{name}' is {dtype} {shape:?}, which bytes {start} to {end} do not fit");
            return Err(invalid(cause));
        }
        if start != covered {
            let fault = if start < covered { "overlaps another" } else { "follows a gap" };
            return Err(invalid(format!(
                "the tensor '{name}' {fault}: it starts at {start}, not at {covered}"
            )));
        }
        if base.saturating_add(end) > source.bytes {
            return Err(truncated(&format!("the tensor '{name}'"), base.saturating_add(end), source.bytes));
        }
        covered = end;
        let entry = match DataType::ALL.into_iter().find(|&known| stored(known) == dtype) {
            Some(dtype) => Ok(Entry::new(source, base + start, dtype, shape)?),
            None => Err(format!("the tensor '{name}' has the type {dtype}, which is not supported")),
        };
        tensors.insert(name, entry);
    }
    match source.bytes - base - covered {
        0 => Ok(Contents { tensors, metadata }),
        spare => Err(invalid(format!("{spare} bytes at the end belong to no tensor"))),
    }
}

/// The header, and the offset of what follows it.
fn read_header(source: &Source) -> io::Result<(Header, u64)> {
    let start = source.start()?;
    let Some(&prefix) = start.first_chunk().filter(|_| begins(&start)) else {
        return Err(foreign::refusal(&start, "safetensors"));
    };
    let size = u64::from_le_bytes(prefix);
    if size > MAX_HEADER {
        return Err(invalid(format!("the header claims {size} bytes, and the limit is {MAX_HEADER}")));
    }
    let bytes = source.header(PREFIX + size)?;
    let mut json = serde_json::Deserializer::from_slice(&bytes[PREFIX as usize..]);
    let header = json.deserialize_map(Header::default()).and_then(|header| json.end().map(|()| header));
    Ok((header.map_err(|cause| invalid(format!("the header is invalid: {cause}")))?, PREFIX + size))
}

/// The header, and the order in which the tensors follow it: widest type first, so that each is aligned.
pub fn lay_out<'a>(
    tensors: &BTreeMap<&str, Tensor<'a>>,
    metadata: &BTreeMap<&str, &str>,
) -> Result<(Vec<u8>, Vec<Tensor<'a>>)> {
    ensure!(!tensors.contains_key(METADATA), Argument, "the format reserves the name '{METADATA}'");
    let mut in_order = Vec::from_iter(tensors);
    in_order.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let metadata = metadata.iter().map(|(&key, &value)| (key.into(), value.into())).collect();
    let (mut header, mut end) = (Header { metadata, ..Header::default() }, 0);
    for &(&name, tensor) in &in_order {
        let (start, shape) = (end, tensor.shape.iter().map(|&size| size as usize).collect());
        end += tensor.array.bytes() as usize;
        let info = TensorInfo { dtype: stored(tensor.dtype()), shape, data_offsets: (start, end) };
        header.tensors.insert(name.into(), info);
    }
    let mut json = serde_json::to_vec(&header).expect("JSON can hold texts and integers");
    json.resize(json.len().next_multiple_of(8), b' ');
    let size = json.len() as u64;
    ensure!(
        size <= MAX_HEADER,
        Argument,
        "the names and metadata take {size} bytes, and the limit is {MAX_HEADER}"
    );
    Ok(([&size.to_le_bytes(), &json[..]].concat(), in_order.into_iter().map(|(_, &tensor)| tensor).collect()))
}

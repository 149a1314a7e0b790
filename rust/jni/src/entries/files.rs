//! Files. Java opens one, allocates an array for each tensor that it wants, and has them all read in one call.

use crate::arguments::{Argument, Words, not_null, words};
use crate::java::{Jni, raw};
use ferrule_core::array::Slice;
use ferrule_core::element::DataType;
use ferrule_core::files::{self, Tensor, TensorFile};
use ferrule_core::handle::Resource;
use ferrule_core::stream::Stream;
use ferrule_core::{Error, Kind, Result};
use jni::sys::jobject;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

struct Sizes<'a>(&'a [u64]);

impl Argument for Sizes<'_> {
    const SIGNATURE: &'static str = "[J";
    type Raw = jobject;
    type Held = Words;
    type Lent<'call> = Sizes<'call>;

    unsafe fn hold(jni: Jni, array: jobject) -> Result<Words> {
        // SAFETY: the caller's promise.
        unsafe { words(jni, array) }
    }

    fn lend(words: &Words) -> Result<Sizes<'_>> {
        Ok(Sizes(words))
    }
}

impl Argument for Vec<Slice<'_>> {
    const SIGNATURE: &'static str = "[Ldev/ferrule/View;";
    type Raw = jobject;
    type Held = Vec<<Slice<'static> as Argument>::Held>;
    type Lent<'call> = Vec<Slice<'call>>;

    unsafe fn hold(jni: Jni, views: jobject) -> Result<Self::Held> {
        // SAFETY: the object is a `View[]`, each index is inside it, and no reference is used after its deletion.
        unsafe {
            let hold = |index| {
                let view = raw!(jni, GetObjectArrayElement, views, index);
                let held = Slice::hold(jni, view);
                raw!(jni, DeleteLocalRef, view);
                held
            };
            (0..raw!(jni, GetArrayLength, not_null(views)?)).map(hold).collect()
        }
    }

    fn lend(held: &Self::Held) -> Result<Vec<Slice<'_>>> {
        held.iter().map(Slice::lend).collect()
    }
}

natives! {
    fn readNpy(path: &[u8]) -> Resource {
        TensorFile::npy(path_of(path)).map(Resource::of)
    }

    fn readSafetensors(path: &[u8]) -> Resource {
        TensorFile::safetensors(path_of(path)).map(Resource::of)
    }

    fn readRange(path: &[u8], offset: u64, dtype: DataType, length: u64) -> Resource {
        TensorFile::range(path_of(path), offset, dtype, length).map(Resource::of)
    }

    fn tensorNames(file: &TensorFile) -> Vec<String> {
        Ok(file.names().cloned().collect())
    }

    fn fileMetadata(file: &TensorFile) -> Vec<String> {
        Ok(file.metadata().iter().flat_map(|(key, value)| [key.clone(), value.clone()]).collect())
    }

    fn describeTensor(file: &TensorFile, name: &str) -> Vec<u64> {
        let entry = file.entry(name)?;
        Ok([&[entry.dtype as u64, entry.length, entry.column_major.into()], &entry.shape[..]].concat())
    }

    fn readTensors(stream: &'static Stream, file: &TensorFile, names: &[String], arrays: Vec<Slice<'_>>) -> () {
        file.read(stream, names.iter().map(String::as_str).zip(arrays))
    }

    fn writeNpy(stream: &'static Stream, path: &[u8], array: Slice<'_>, shape: Sizes<'_>, column_major: bool) -> () {
        files::write_npy(stream, path_of(path), Tensor::new(array, shape.0)?, column_major)
    }

    fn writeSafetensors(
        stream: &'static Stream,
        path: &[u8],
        names: &[String],
        arrays: Vec<Slice<'_>>,
        shapes: Sizes<'_>,
        metadata: &[String]
    ) -> () {
        let (mut tensors, mut rest) = (BTreeMap::new(), shapes.0);
        for (name, array) in names.iter().zip(arrays) {
            let shape;
            (shape, rest) = rest[1..].split_at(rest[0] as usize);
            // Java's names differ, but every unpaired surrogate has become U+FFFD.
            if tensors.insert(name.as_str(), Tensor::new(array, shape)?).is_some() {
                return Err(Error::new(Kind::Argument, format!("two names are both '{name}' in UTF-8")));
            }
        }
        let metadata = metadata.as_chunks().0.iter().map(|[key, value]| (key.as_str(), value.as_str())).collect();
        files::write_safetensors(stream, path_of(path), &tensors, &metadata)
    }
}

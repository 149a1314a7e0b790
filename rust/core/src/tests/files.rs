use super::*;
use crate::Kind;
use crate::files::{Tensor, TensorFile, write_safetensors};
use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

/// Sizes on every route, whose pieces go round the ring several times.
fn mixed_sizes() -> Vec<u64> {
    let large = [0, 40 * MIB + 5, 1, MIB, 0, MIB + 1, 16_385, 3 * MIB - 1];
    large.into_iter().chain((0..70).map(|index| index * 997)).collect()
}

fn contents(index: usize, bytes: u64) -> Vec<u8> {
    (0..bytes as usize).map(|at| ((at + 7 * index) % 251) as u8).collect()
}

fn name(index: usize) -> String {
    format!("tensor {index:03}")
}

fn arrays(stream: &'static Stream, sizes: &[u64]) -> Vec<Arc<Buffer>> {
    let upload = |(index, &bytes)| {
        let buffer = allocate(stream, bytes).unwrap();
        transfer::upload(stream, Slice::whole(&buffer), &RawMemory::source(&contents(index, bytes))).unwrap();
        buffer
    };
    sizes.iter().enumerate().map(upload).collect()
}

fn save(stream: &'static Stream, path: &Path, buffers: &[Arc<Buffer>]) -> Result<()> {
    let labels: Vec<_> = buffers.iter().enumerate().map(|(index, it)| (name(index), [it.length()])).collect();
    let tensors = labels.iter().zip(buffers);
    let tensors =
        tensors.map(|((name, shape), it)| (&name[..], Tensor::new(Slice::whole(it), shape).unwrap()));
    write_safetensors(stream, path, &tensors.collect(), &BTreeMap::new())
}

fn load(stream: &'static Stream, file: &TensorFile) -> Result<Vec<Arc<Buffer>>> {
    let buffers = file.names().map(|name| allocate(stream, file.entry(name)?.length));
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    file.read(stream, file.names().map(String::as_str).zip(buffers.iter().map(Slice::whole)))?;
    Ok(buffers)
}

#[test]
fn many_tensors_cross_in_one_transfer_after_other_streams_work() {
    let [Gpu { streams: [a, b, c], .. }] = gpus(MAPPED);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for sizes in [vec![], vec![0], vec![3, 20_000, 0, 5], vec![MIB, 9, 2 * MIB + 1], mixed_sizes()] {
        save(b, &path, &arrays(a, &sizes)).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let reference = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        let loaded = load(c, &TensorFile::safetensors(&path).unwrap()).unwrap();
        for (index, &size) in sizes.iter().enumerate() {
            assert!(
                reference.tensor(&name(index)).unwrap().data() == contents(index, size),
                "written {index}"
            );
            assert!(read(a, &loaded[index]).unwrap() == contents(index, size), "read {index}");
        }
    }
}

#[test]
fn big_endian_elements_are_swapped_on_every_route() {
    let [Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    for length in [3, 10_000, 700_001] {
        let text = format!("{{'descr': '>i8', 'fortran_order': False, 'shape': ({length},)}}\n");
        let mut bytes = [b"\x93NUMPY\x01\x00", &[text.len() as u8, 0][..], text.as_bytes()].concat();
        bytes.extend((0..length).flat_map(u64::to_be_bytes));
        std::fs::write(&path, bytes).unwrap();
        let array = Buffer::allocate(stream, Space::Device, DataType::Int64, length).unwrap();
        TensorFile::npy(&path).unwrap().read(stream, [("", Slice::whole(&array))]).unwrap();
        assert!(read(stream, &array).unwrap().into_iter().eq((0..length).flat_map(u64::to_le_bytes)));
    }
}

#[test]
fn a_file_that_shrinks_after_it_is_opened_is_an_error() {
    let [Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    save(stream, &path, &arrays(stream, &mixed_sizes())).unwrap();
    let file = TensorFile::safetensors(&path).unwrap();
    std::fs::File::options().write(true).open(&path).unwrap().set_len(35 * MIB).unwrap();
    let error = load(stream, &file).err().unwrap();
    assert_eq!(error.kind(), Kind::Io(ErrorKind::UnexpectedEof));
    assert_eq!(error.to_string(), format!("{}: the file was truncated while it was read", path.display()));
    assert_holds(stream, &filled(stream, 3 * MIB, 7).unwrap(), 7);
}

#[test]
fn a_device_that_fails_during_a_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model");
    std::fs::write(&path, "old").unwrap();
    for calls in [0, 5, 40, 90] {
        let [gpu @ Gpu { streams: [stream, ..], .. }] = gpus(MAPPED);
        let buffers = arrays(stream, &[9_000; 100]);
        gpu.backend.fail_after(calls, Kind::Fatal);
        assert_eq!(save(stream, &path, &buffers).unwrap_err().kind(), Kind::Fatal);
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}

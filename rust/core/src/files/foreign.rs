//! Says what a file is, when it is not what was asked for.

use super::disk::invalid;
use std::io;

/// The error for a file that begins with `start`, and is not in the `wanted` format.
pub fn refusal(start: &[u8], wanted: &str) -> io::Error {
    let found = match start {
        [] => "it is empty",
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
            "it is a zip archive, as torch.save and numpy.savez write; unzip an .npz, and export PyTorch's \
             tensors with safetensors.torch.save_file"
        }
        _ if start.starts_with(b"version https://git-lfs") => "it is a Git LFS pointer; run 'git lfs pull'",
        _ if start.starts_with(super::npy::MAGIC) => "it is a .npy file",
        _ if start.starts_with(b"GGUF") => "it is a GGUF file",
        _ if start.starts_with(b"\x89HDF") => "it is an HDF5 file",
        _ if super::safetensors::begins(start) => "it looks like a safetensors file",
        [0x80, 2..=5, ..] => "it is a Python pickle, which only Python can load",
        [0x1f, 0x8b, ..] => "it is compressed with gzip",
        _ => &format!("it begins with \"{}\"", start.escape_ascii()),
    };
    invalid(format!("not a {wanted} file: {found}"))
}

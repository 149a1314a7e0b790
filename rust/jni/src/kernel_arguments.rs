//! A kernel's arguments, from the words that `KernelArguments` packs them into: each is a tag and its fields.

use crate::arguments::{Argument, data_type, words};
use crate::java::Jni;
use ferrule_core::Result;
use ferrule_core::array::View;
use ferrule_core::handle::{self, Held};
use ferrule_core::kernel;
use jni::sys::jobject;
use smallvec::SmallVec;

/// Then a type and the bits.
const SCALAR: u64 = 0;
/// Then a size in bytes, and the words that hold so many.
const STRUCT: u64 = 1;
/// Then a handle.
const TEXTURE: u64 = 2;
/// Then whether it may be written, and the six fields of a view.
const ARRAY: u64 = 3;

pub struct KernelArguments<'a>(pub SmallVec<[kernel::Argument<'a>; 8]>);

pub enum HeldArgument {
    Scalar(ferrule_core::element::DataType, u64),
    Struct(usize, Vec<u64>),
    Texture(Held),
    Array(bool, (Held, [i64; 6])),
}

impl Argument for KernelArguments<'_> {
    const SIGNATURE: &'static str = "[J";
    type Raw = jobject;
    type Held = SmallVec<[HeldArgument; 8]>;
    type Lent<'call> = KernelArguments<'call>;

    unsafe fn hold(jni: Jni, array: jobject) -> Result<Self::Held> {
        // SAFETY: the caller's promise.
        let words = unsafe { words(jni, array) }?;
        let (mut rest, mut held) = (&words[..], SmallVec::with_capacity(words.len() / 8));
        while !rest.is_empty() {
            let (argument, size) = match *rest {
                [SCALAR, dtype, bits, ..] => (HeldArgument::Scalar(data_type(dtype as i64)?, bits), 3),
                [STRUCT, bytes, ref after @ ..] => {
                    let count = bytes.div_ceil(8) as usize;
                    (HeldArgument::Struct(bytes as usize, after[..count].to_vec()), 2 + count)
                }
                [TEXTURE, texture, ..] => (HeldArgument::Texture(handle::hold(texture, "texture")?), 2),
                [ARRAY, writes, ref view @ ..] => {
                    let fields = std::array::from_fn(|index| view[index] as i64);
                    (HeldArgument::Array(writes != 0, (handle::hold(view[0], "array")?, fields)), 8)
                }
                _ => return Err(error!(Argument, "the arguments are not packed as they should be")),
            };
            held.push(argument);
            rest = &rest[size..];
        }
        Ok(held)
    }

    fn lend(held: &Self::Held) -> Result<KernelArguments<'_>> {
        let arguments = held.iter().map(|argument| {
            Ok(match argument {
                HeldArgument::Scalar(dtype, bits) => kernel::Argument::Scalar(*dtype, *bits),
                HeldArgument::Struct(bytes, words) => kernel::Argument::Struct(*bytes, words),
                HeldArgument::Texture(texture) => kernel::Argument::Texture(texture.get()?),
                HeldArgument::Array(writes, view) => kernel::Argument::Array(View::lend(view)?, *writes),
            })
        });
        arguments.collect::<Result<_>>().map(KernelArguments)
    }
}

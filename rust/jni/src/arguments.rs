//! What an entry point can take, and how each comes from Java.

use crate::java::{Global, Jni, members, raw};
use ferrule_core::Result;
use ferrule_core::array::{Slice, View};
use ferrule_core::device::Device;
use ferrule_core::element::DataType;
use ferrule_core::handle::{self, Held};
use ferrule_core::memory::{Deleter, Space};
use ferrule_core::runtime::Runtime;
use ferrule_core::stream::{Event, Stream};
use jni::objects::{JObjectArray, JString};
use jni::sys::jobject;

/// An argument is made in two steps, so that it can borrow from something that lasts for the call.
pub trait Argument {
    const SIGNATURE: &'static str;
    type Raw;
    type Held;
    /// `Self`, with the lifetime of the call.
    type Lent<'call>;

    /// # Safety
    /// `raw` must be an argument of the running native call, of the Java type in `SIGNATURE`.
    unsafe fn hold(jni: Jni, raw: Self::Raw) -> Result<Self::Held>;

    fn lend(held: &Self::Held) -> Result<Self::Lent<'_>>;
}

/// Arguments that are made from a primitive alone.
macro_rules! primitives {
    ($($type:ty = $signature:literal, |$value:ident: $raw:ty| $convert:expr;)*) => {$(
        impl Argument for $type {
            const SIGNATURE: &'static str = $signature;
            type Raw = $raw;
            type Held = $raw;
            type Lent<'call> = Self;

            #[inline]
            unsafe fn hold(_: Jni, raw: $raw) -> Result<$raw> {
                Ok(raw)
            }

            #[inline]
            fn lend(&$value: &$raw) -> Result<Self> {
                $convert
            }
        }
    )*};
}

/// Any 64 bits: a handle or an address.
pub struct Bits(pub u64);

primitives! {
    bool = "Z", |value: u8| Ok(value != 0);
    i8 = "B", |value: i8| Ok(value);
    i64 = "J", |value: i64| Ok(value);
    f64 = "D", |value: f64| Ok(value);
    u64 = "J", |value: i64| count(value);
    Bits = "J", |value: i64| Ok(Bits(value as u64));
    DataType = "I", |ordinal: i32| data_type(ordinal.into());
    Space = "Z", |pinned: u8| Ok(if pinned != 0 { Space::Pinned } else { Space::Device });
    &'static Stream = "J", |id: i64| Stream::by_id(id as usize);
    &'static Device = "I", |index: i32| usize::try_from(index).map_or_else(|_| Ok(Runtime::get().cpu()), |index| Runtime::get().gpu(index));
}

#[inline]
pub fn count(value: i64) -> Result<u64> {
    value.try_into().map_err(|_| error!(Argument, "a size cannot be negative, but is {value}"))
}

#[inline]
pub fn data_type(ordinal: i64) -> Result<DataType> {
    DataType::ALL.get(ordinal as usize).copied().ok_or_else(|| error!(Argument, "there is no type {ordinal}"))
}

pub fn not_null(object: jobject) -> Result<jobject> {
    ensure!(!object.is_null(), Argument, "an argument is null");
    Ok(object)
}

impl Argument for View<'_> {
    const SIGNATURE: &'static str = "Ldev/ferrule/View;";
    type Raw = jobject;
    type Held = (Held, [i64; 6]);
    type Lent<'call> = View<'call>;

    #[inline]
    unsafe fn hold(jni: Jni, view: jobject) -> Result<Self::Held> {
        let view = not_null(view)?;
        // SAFETY: the object is a `View`, and these are its fields.
        let fields = members().view.map(|field| unsafe { raw!(jni, GetLongField, view, field) });
        Ok((handle::hold(fields[0] as u64, "array")?, fields))
    }

    #[inline]
    fn lend(
        (held, [_, offset, rows, row_stride, columns, column_stride]): &Self::Held,
    ) -> Result<Self::Lent<'_>> {
        View::new(
            held.buffer()?,
            count(*offset)?,
            (count(*rows)?, *row_stride),
            (count(*columns)?, *column_stride),
        )
    }
}

impl Argument for Slice<'_> {
    const SIGNATURE: &'static str = View::SIGNATURE;
    type Raw = jobject;
    type Held = (Held, [i64; 6]);
    type Lent<'call> = Slice<'call>;

    #[inline]
    unsafe fn hold(jni: Jni, view: jobject) -> Result<Self::Held> {
        // SAFETY: the caller's promise.
        unsafe { View::hold(jni, view) }
    }

    #[inline]
    fn lend(held: &Self::Held) -> Result<Self::Lent<'_>> {
        Slice::packed(View::lend(held)?).ok_or_else(|| error!(Argument, "the view has gaps"))
    }
}

/// Arguments that are the resource behind a handle.
macro_rules! resources {
    ($($type:ty = $noun:literal, $accessor:ident;)*) => {$(
        impl Argument for &$type {
            const SIGNATURE: &'static str = "J";
            type Raw = i64;
            type Held = Held;
            type Lent<'call> = &'call $type;

            unsafe fn hold(_: Jni, handle: i64) -> Result<Held> {
                handle::hold(handle as u64, $noun)
            }

            fn lend(held: &Held) -> Result<Self::Lent<'_>> {
                held.$accessor()
            }
        }
    )*};
}

resources! {
    ferrule_core::Arc<ferrule_core::memory::Buffer> = "array", buffer;
    Event = "event", event;
}

impl Argument for &[String] {
    const SIGNATURE: &'static str = "[Ljava/lang/String;";
    type Raw = jobject;
    type Held = Vec<String>;
    type Lent<'call> = &'call [String];

    unsafe fn hold(jni: Jni, array: jobject) -> Result<Vec<String>> {
        let array = not_null(array)?;
        jni.checked(|env| {
            // SAFETY: the object is a `String[]`.
            let array = unsafe { JObjectArray::<JString>::from_raw(env, array) };
            let text =
                |index| env.with_local_frame(2, |env| array.get_element(env, index)?.try_to_string(env));
            (0..array.len(env)?).map(text).collect()
        })
    }

    fn lend(held: &Vec<String>) -> Result<Self::Lent<'_>> {
        Ok(held)
    }
}

/// A `Runnable` that throws nothing, or null.
impl Argument for Option<Deleter> {
    const SIGNATURE: &'static str = "Ljava/lang/Runnable;";
    type Raw = jobject;
    type Held = (Jni, jobject);
    type Lent<'call> = Self;

    unsafe fn hold(jni: Jni, runnable: jobject) -> Result<Self::Held> {
        Ok((jni, runnable))
    }

    fn lend(&(jni, runnable): &Self::Held) -> Result<Self> {
        if runnable.is_null() {
            return Ok(None);
        }
        // SAFETY: the reference is an argument of the running call.
        let runnable = unsafe { Global::new(jni, runnable) }?;
        Ok(Some(Box::new(move || {
            // There is no caller to tell if the JVM cannot run it.
            let _ = Jni::current().and_then(|jni| {
                // SAFETY: the object is a `Runnable`.
                unsafe { raw!(jni, CallVoidMethodA, runnable.object(), members().run, std::ptr::null()) };
                jni.check()
            });
        })))
    }
}

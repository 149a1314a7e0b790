//! Integer names for resources. A name that was closed, or was never given out, is an error and never a stray
//! access; a resource that is closed while a call uses it lives until that call ends.

mod table;

use crate::constants::Constant;
use crate::memory::Buffer;
use crate::{Arc, Result};
use std::any::Any;
pub use table::{Held, close, is_open, open};

/// Anything that a caller in another language owns.
pub enum Resource {
    /// An array or a pinned buffer.
    Buffer(Arc<Buffer>),
    /// One holder's claim on a constant.
    Constant(Constant),
    /// Anything that is made less often: an event, a kernel, a texture, a graph and so on.
    Other(Box<dyn Any + Send + Sync>),
}

/// Keeps the resource named by `handle` alive. `noun` says what it is, for the error.
#[inline(always)]
pub fn hold(handle: u64, noun: &str) -> Result<Held> {
    table::hold(handle).ok_or_else(|| error!(State, "the {noun} is closed"))
}

impl Resource {
    /// The memory of an array or a constant.
    #[inline(always)]
    pub fn buffer(&self) -> Result<&Arc<Buffer>> {
        match self {
            Self::Buffer(buffer) => Ok(buffer),
            Self::Constant(constant) => Ok(constant.buffer()),
            _ => Err(error!(Argument, "the handle is not an array's")),
        }
    }

    /// The resource for anything but an array.
    pub fn of(value: impl Any + Send + Sync) -> Self {
        Self::Other(Box::new(value))
    }

    /// The value that [`of`](Self::of) was given.
    pub fn get<T: Any>(&self) -> Result<&T> {
        let value = if let Self::Other(value) = self { value.downcast_ref() } else { None };
        value.ok_or_else(|| error!(Argument, "the handle is not that of a {}", std::any::type_name::<T>()))
    }
}

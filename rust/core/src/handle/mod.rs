//! Integer names for resources. A name that was closed, or was never given out, is an error and never a stray
//! access; a resource that is closed while a call uses it lives until that call ends.

mod table;

use crate::constants::Constant;
use crate::memory::Buffer;
use crate::stream::{Event, StreamLease};
use crate::{Arc, Result};
pub use table::{Held, close, is_open, open};

/// Anything that a caller in another language owns.
pub enum Resource {
    /// An array or a pinned buffer.
    Buffer(Arc<Buffer>),
    /// One holder's claim on a constant.
    Constant(Constant),
    /// A stream.
    Stream(StreamLease),
    /// An event.
    Event(Event),
}

/// Keeps the resource named by `handle` alive. `noun` says what it is, for the error.
#[inline]
pub fn hold(handle: u64, noun: &str) -> Result<Held> {
    table::hold(handle).ok_or_else(|| error!(State, "the {noun} is closed"))
}

impl Resource {
    /// The memory of an array or a constant.
    #[inline]
    pub fn buffer(&self) -> Result<&Arc<Buffer>> {
        match self {
            Self::Buffer(buffer) => Ok(buffer),
            Self::Constant(constant) => Ok(constant.buffer()),
            _ => Err(error!(Argument, "the handle is not an array's")),
        }
    }

    /// The event.
    pub fn event(&self) -> Result<&Event> {
        if let Self::Event(event) = self {
            Ok(event)
        } else {
            Err(error!(Argument, "the handle is not an event's"))
        }
    }
}

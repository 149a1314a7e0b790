//! The operations that applications need beside BLAS. Arguments are checked here, once for every backend.
//!
//! Operands may be of any floating-point types, on the device or in host memory.

mod call;
mod elementwise;
mod rows;

pub use crate::backend::{Formula, RowFunction};
pub use elementwise::{Adam, Input, adam, map, random};
pub use rows::{Reduction, cross_entropy, gather, reduce, rows, top};

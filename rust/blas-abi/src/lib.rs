//! The real routines of Fortran BLAS and CBLAS, over host pointers. They check and convert their arguments, and
//! [`ferrule_core::blas::host`] does the work.
//!
//! | Module | Job |
//! |---|---|
//! | `level1`, `level2`, `level3` | Each routine, once for both precisions and both interfaces. |
//! | `export` | Makes a routine's four symbols from its signature, and stops panics. |
//! | `arguments` | How each interface passes each type. |
//! | `operands` | Turns pointers, sizes and increments into the core's grids. |
//! | `xerbla` | Reports bad arguments. |
//! | `counters` | The calls and the work that each device has done. |
//!
//! Every symbol has the contract of the reference BLAS: each array is as long as its sizes say, and an output
//! overlaps no input.

#[macro_use]
mod export;

mod arguments;
mod counters;
mod level1;
mod level2;
mod level3;
mod operands;
mod xerbla;

pub use counters::ferrule_blas_counters;

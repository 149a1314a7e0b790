//! Transfers, copies and fills.

use crate::arguments::Bits;
use crate::host::JavaData;
use crate::results::Window;
use ferrule_core::array::{self, Slice, Types, View};
use ferrule_core::element::Scalar;
use ferrule_core::stream::Stream;
use ferrule_core::transfer;

natives! {
    fn bytesAt(address: Bits, bytes: u64) -> Window {
        Ok(Window { address: address.0, bytes })
    }

    fn upload(stream: &'static Stream, to: Slice<'_>, from: &JavaData) -> () {
        transfer::upload(stream, to, from)
    }

    fn download(stream: &'static Stream, from: Slice<'_>, to: &JavaData) -> () {
        transfer::download(stream, from, to)
    }

    fn copy(stream: &'static Stream, to: View<'_>, from: View<'_>) -> () {
        array::copy(stream, to, from, Types::MustMatch)
    }

    fn cast(stream: &'static Stream, to: View<'_>, from: View<'_>) -> () {
        array::copy(stream, to, from, Types::Cast)
    }

    fn fill(stream: &'static Stream, to: View<'_>, value: f64) -> () {
        array::fill(stream, to, Scalar::Float(value))
    }

    fn fill(stream: &'static Stream, to: View<'_>, value: i64) -> () {
        array::fill(stream, to, Scalar::Int(value))
    }

    fn fillBytes(stream: &'static Stream, to: Slice<'_>, byte: i8) -> () {
        array::fill_bytes(stream, to, byte as u8)
    }
}

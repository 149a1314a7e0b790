//! Transfers, copies and fills.

use crate::arguments::Bits;
use crate::host::JavaData;
use crate::results::Window;
use ferrule_core::array::{self, Slice, Types, View};
use ferrule_core::element::Scalar;
use ferrule_core::stream::{Sink, Stream};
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

    fn copy(sink: Sink<'_>, to: View<'_>, from: View<'_>) -> () {
        array::copy(sink, to, from, Types::MustMatch)
    }

    fn cast(sink: Sink<'_>, to: View<'_>, from: View<'_>) -> () {
        array::copy(sink, to, from, Types::Cast)
    }

    fn fill(sink: Sink<'_>, to: View<'_>, value: f64) -> () {
        array::fill(sink, to, Scalar::Float(value))
    }

    fn fill(sink: Sink<'_>, to: View<'_>, value: i64) -> () {
        array::fill(sink, to, Scalar::Int(value))
    }

    fn fillBytes(sink: Sink<'_>, to: Slice<'_>, byte: i8) -> () {
        array::fill_bytes(sink, to, byte as u8)
    }
}

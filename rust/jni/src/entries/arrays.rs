//! Transfers, copies and fills.

use crate::arguments::Bits;
use crate::host::JavaData;
use crate::results::Window;
use ferrule_core::array::{self, Operand, Slice, Types, with_staged};
use ferrule_core::element::Scalar;
use ferrule_core::stream::{Sink, Stream};
use ferrule_core::transfer;

#[inline]
fn copy(sink: Sink<'_>, to: &Operand<'_>, from: &Operand<'_>, types: Types) -> ferrule_core::Result<()> {
    match (to, from) {
        (Operand::Device(to), Operand::Device(from)) => array::copy(sink, *to, *from, types),
        _ => with_staged(sink, to, [from], |to, from| array::copy(sink, to, from[0], types)),
    }
}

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

    fn copy(sink: Sink<'_>, to: Operand<'_>, from: Operand<'_>) -> () {
        copy(sink, &to, &from, Types::MustMatch)
    }

    fn cast(sink: Sink<'_>, to: Operand<'_>, from: Operand<'_>) -> () {
        copy(sink, &to, &from, Types::Cast)
    }

    fn fill(sink: Sink<'_>, to: Operand<'_>, value: f64) -> () {
        with_staged(sink, &to, [], |to, _| array::fill(sink, to, Scalar::Float(value)))
    }

    fn fill(sink: Sink<'_>, to: Operand<'_>, value: i64) -> () {
        with_staged(sink, &to, [], |to, _| array::fill(sink, to, Scalar::Int(value)))
    }

    fn fillBytes(sink: Sink<'_>, to: Slice<'_>, byte: i8) -> () {
        array::fill_bytes(sink, to, byte as u8)
    }
}

//! The entry points, by subject. `dev.ferrule.Native` declares the same, in the same order.

mod arrays;
mod blas;
mod constants;
mod devices;
mod files;
mod graphs;
mod kernels;
mod memory;
mod ops;
mod streams;
mod textures;

use crate::natives::Native;

pub fn all() -> Vec<Native> {
    let subjects = [
        natives,
        devices::natives,
        streams::natives,
        memory::natives,
        arrays::natives,
        blas::natives,
        ops::natives,
        constants::natives,
        kernels::natives,
        textures::natives,
        graphs::natives,
        files::natives,
    ];
    subjects.into_iter().flat_map(|natives| natives()).collect()
}

natives! {
    fn signatures() -> Vec<String> {
        Ok(all().into_iter().map(|native| native.name.to_owned() + &native.signature).collect())
    }

    fn close(handle: crate::arguments::Bits) -> bool {
        Ok(ferrule_core::handle::close(handle.0))
    }

    fn isOpen(handle: crate::arguments::Bits) -> bool {
        Ok(ferrule_core::handle::is_open(handle.0))
    }
}

//! Users' kernels. They are one of the API's unchecked doors, and its Javadoc passes on the duties that the
//! `unsafe` calls here take.

use crate::kernel_arguments::KernelArguments;
use ferrule_core::array::{Slice, View};
use ferrule_core::handle::Resource;
use ferrule_core::kernel::{Elementwise, Geometry, Kernel, Module};
use ferrule_core::runtime::Runtime;
use ferrule_core::stream::Sink;

natives! {
    fn compile(capability: u64, source: &str, options: &[String]) -> Vec<u8> {
        Ok(Runtime::get().compiler().compile(u32::MAX, capability.try_into().unwrap_or(u32::MAX), source, options)?.to_vec())
    }

    fn compilerStats() -> Vec<u64> {
        let stats = Runtime::get().compiler().stats();
        Ok(vec![stats.compilations, stats.disk_hits, stats.memory_hits])
    }

    fn compileModule(sink: Sink<'_>, source: &str, options: &[String]) -> Resource {
        // SAFETY: see the top of the file.
        unsafe { Module::compile(sink.stream(), source, options) }.map(Resource::of)
    }

    fn load(sink: Sink<'_>, image: &[u8]) -> Resource {
        // SAFETY: see the top of the file.
        unsafe { Module::load(sink.stream(), image) }.map(Resource::of)
    }

    fn kernel(module: &Module, name: &str) -> Resource {
        module.kernel(name).map(Resource::of)
    }

    fn setConstant(sink: Sink<'_>, module: &Module, name: &str, values: Slice<'_>) -> () {
        module.set_variable(sink, name, values)
    }

    fn launch(
        sink: Sink<'_>, kernel: &Kernel, grid_x: u64, grid_y: u64, grid_z: u64, block_x: u64, block_y: u64,
        block_z: u64, shared_bytes: u64, arguments: KernelArguments<'_>
    ) -> () {
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        kernel.launch(sink, Geometry { grid, block, shared_bytes }, &arguments.0)
    }

    fn elementwise(sink: Sink<'_>, expression: &str, names: &[String]) -> Resource {
        // SAFETY: see the top of the file.
        unsafe { Elementwise::new(sink.stream(), expression, names) }.map(Resource::of)
    }

    fn apply(sink: Sink<'_>, kernel: &Elementwise, output: View<'_>, inputs: KernelArguments<'_>) -> () {
        kernel.apply(sink, output, &inputs.0)
    }
}

//! Makes a CUDA graph by capturing ops on the GPU's private stream.

use super::builtin::{Builtin, THREADS};
use super::gpu::Gpu;
use super::programmable::Owned;
use super::queue::CudaQueue;
use crate::Result;
use crate::backend::{Op, Queue};
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use std::ptr::null_mut;

/// Up to this size a copy is done by `copy.cu`. That is slower than a copy engine, but by less than handing over between
/// the engine and the kernels around it.
const SHORT_COPY: u64 = 256 << 10;

/// # Safety
/// As for `Programmable::compile_graph`, with the GPU's context current.
pub unsafe fn compile(gpu: &'static Gpu, ops: &[Op], workspace: Option<(u64, u64)>) -> Result<Owned> {
    let mut capturing = gpu.capturing.lock();
    let queue = match &mut *capturing {
        Some(queue) => queue,
        none => none.insert(CudaQueue::new(gpu)?),
    };
    let (driver, stream, mut graph, mut runnable) = (gpu.driver(), queue.raw()? as _, null_mut(), null_mut());
    // SAFETY: the caller's promise. Captured work does not run, and the lock makes the queue ours.
    unsafe {
        if let Some((address, bytes)) = workspace {
            queue.set_workspace(address, bytes)?;
        }
        // The other modes forbid calls such as allocation, on other threads or on this one, during a capture.
        driver.cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let capture = |op: &Op| match *op {
            Op::Copy { to, from, bytes }
                if ops.len() > 1 && bytes <= SHORT_COPY && (to | from).is_multiple_of(16) =>
            {
                Builtin::Copy.launch(
                    gpu,
                    stream,
                    [bytes.div_ceil(16 * u64::from(THREADS)) as u32, 1],
                    [to, from, bytes],
                )
            }
            _ => queue.run(op),
        };
        let captured = crate::error::catch_panic(|| ops.iter().try_for_each(capture));
        let ended = driver.cuStreamEndCapture(stream, &raw mut graph);
        let _template = (!graph.is_null()).then(|| Owned {
            gpu,
            raw: graph as u64,
            destroy: |driver, raw| driver.cuGraphDestroy(raw as _),
        });
        captured?;
        ended?;
        driver.cuGraphInstantiateWithFlags(&raw mut runnable, graph, 0)?;
        Ok(Owned { gpu, raw: runnable as u64, destroy: |driver, raw| driver.cuGraphExecDestroy(raw as _) })
    }
}

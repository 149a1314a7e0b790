//! The constant space: a pool of tightly packed blocks, whose slabs are blocks of the device's pool.

use crate::Result;
use crate::backend::SlabSource;
use crate::device::Device;
use crate::memory::{Block, Pool, Ready, Request, Sizes};
use crate::stream::Mark;
use std::collections::HashMap;

/// 16 bytes is the widest load of a GPU.
const SIZES: Sizes = Sizes { alignment: 16, granularity: 64 << 10, slab: 64 << 10 };

pub fn pool(device: &'static Device) -> Pool {
    Pool::new(Box::new(FromDevicePool { device, slabs: HashMap::new() }), SIZES, u64::MAX)
}

struct FromDevicePool {
    device: &'static Device,
    slabs: HashMap<u64, Block>,
}

impl SlabSource for FromDevicePool {
    fn acquire(&mut self, _: Option<u64>, bytes: u64) -> Result<u64> {
        let request =
            Request { stream: self.device.default_stream()?, bytes, ready: Ready::Now, counted: false };
        let block = self.device.memory().device.take(request)?;
        self.slabs.insert(block.start, block);
        Ok(block.start)
    }

    unsafe fn release(&mut self, address: u64, _: u64) -> Result<()> {
        let idle = Mark { stream: self.device.default_stream()?, tick: 0 };
        let block = self.slabs.remove(&address).expect("a slab of this source");
        self.device.memory().device.give(&block, &[idle], None);
        Ok(())
    }
}

//! The variables that constructs have been seen to put on each device.
//!
//! The lock is never held while libgomp is asked: a thread that holds libgomp's may be waiting for it.

use super::runtime::Device;
use crate::guard::lock;
use crate::lifecycle::PerProcess;
use offscope_trace::units::{DeviceId, NameId};
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

#[derive(Clone, Copy)]
pub struct Block {
    pub bytes: usize,
    /// The device address of its allocation's event.
    pub handle: u64,
    pub variable: NameId,
    /// It was last sent in a buffer with other data.
    pub was_packed: bool,
}

type Blocks = BTreeMap<(DeviceId, usize), Block>;

fn blocks() -> MutexGuard<'static, Blocks> {
    static BLOCKS: PerProcess<Mutex<Blocks>> = PerProcess::new();
    lock(BLOCKS.get_or_init(Mutex::default))
}

fn holding(blocks: &mut Blocks, device: DeviceId, address: usize) -> Option<(usize, &mut Block)> {
    let (&(_, start), block) = blocks.range_mut((device, 0)..=(device, address)).next_back()?;
    (address - start < block.bytes).then_some((start, block))
}

pub fn insert(device: DeviceId, address: usize, block: Block) {
    blocks().insert((device, address), block);
}

/// Works on the block that holds an address of the host.
pub fn with<R>(device: DeviceId, address: usize, work: impl FnOnce(&mut Block) -> R) -> Option<R> {
    holding(&mut blocks(), device, address).map(|(_, block)| work(block))
}

/// Forgets the block that holds an address, if libgomp has. Returns its handle.
pub fn take_if_gone(device: Device, address: usize) -> Option<u64> {
    let found = holding(&mut blocks(), device.id(), address).map(|(start, _)| start);
    let start = found.filter(|start| !device.has(*start))?;
    blocks().remove(&(device.id(), start)).map(|block| block.handle)
}

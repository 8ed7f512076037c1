//! A kernel of our own that updates other nodes of its graph.
//!
//! An update from the host takes it 0.7 µs, and 2.4 µs if the grid changes. This kernel's node takes
//! about 4 µs for a whole batch.

use std::sync::Arc;

use super::context::Current;
use super::function::Function;
use super::graph::{DeviceNode, Work};
use super::launch::{Attributes, Config};
use super::module::LoadedModule;
use super::relaxed::Relaxed;
use super::sys::Geometry;
use crate::Result;

const PTX: &str = include_str!("update_kernel.ptx");

pub(crate) struct UpdateKernel(Function, Config);

impl UpdateKernel {
    /// `None` if the driver or the GPU cannot update nodes from the device.
    pub fn load(current: Current<'_>, relaxed: &Relaxed) -> Result<Option<Arc<Self>>> {
        if current.limits.driver_version < 12040 || current.limits.sm < 70 {
            return Ok(None);
        }
        let block = [Batch::UPDATES as u32, 1, 1];
        let geometry = Geometry { grid: [1; 3], block, shared_memory: 0 };
        let config = Config { geometry, attributes: Attributes::default() };
        let function = LoadedModule::optional_kernel(current, relaxed, PTX, "kernel_args_update")?;
        Ok(function.map(|function| Arc::new(Self(function, config))))
    }

    /// It is sound to run in the graph of the batch's nodes, ahead of them all.
    pub fn work<'a>(&'a self, batch: &'a Batch) -> Work<'a> {
        Work::Kernel { function: &self.0, config: &self.1, params: batch.0.as_flattened() }
    }
}

/// What one update sets in a kernel's node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Piece {
    Grid,
    /// The parameters from this offset on, up to [`Piece::BYTES`].
    Params(u32),
}

impl Piece {
    pub const BYTES: usize = 32;
}

/// Each update is a node, an offset and a size of 8, 4 and 4 bytes, and then the value. One with no
/// node does nothing, and one with no size sets the grid.
pub(crate) struct Batch(Box<[[u8; 16 + Piece::BYTES]; Self::UPDATES]>);

impl Batch {
    pub const UPDATES: usize = 128;

    pub fn new() -> Self {
        Self(Box::new([[0; 16 + Piece::BYTES]; Self::UPDATES]))
    }

    #[inline]
    pub fn set(&mut self, index: usize, node: DeviceNode, piece: Piece, value: &[u8]) {
        let (offset, size) = match piece {
            Piece::Grid => (0, 0),
            Piece::Params(offset) => (offset, value.len() as u32),
        };
        let update = &mut self.0[index];
        update[..8].copy_from_slice(&node.0.to_ne_bytes());
        update[8..12].copy_from_slice(&offset.to_ne_bytes());
        update[12..16].copy_from_slice(&size.to_ne_bytes());
        update[16..][..value.len()].copy_from_slice(value);
    }
}

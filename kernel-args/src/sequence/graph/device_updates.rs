//! Has the GPU update a graph's kernels, through nodes of [`UpdateKernel`] that run ahead of them.
//!
//! The driver does not learn of those updates. So a piece that has changed once keeps its place in a
//! batch, and every launch sets it again. It then does not matter whether the node has the value of
//! the last launch, or one that the driver has put back.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::Result;
use crate::driver::{Batch, DeviceNode, Executable, Graph, Node, Piece, UpdateKernel};

/// By default it has no room for any update.
#[derive(Default)]
pub(super) struct DeviceUpdates {
    kernel: Option<Arc<UpdateKernel>>,
    /// Each with its node, and whether that is out of date.
    batches: Vec<(Batch, Node, bool)>,
    /// By step. `None` for one that only the host can update.
    steps: Vec<Option<Updated>>,
    /// How many places of the batches are taken.
    pub used: usize,
}

struct Updated {
    node: DeviceNode,
    /// The pieces that have changed, with their places.
    places: SmallVec<[(Piece, u32); 4]>,
}

impl DeviceUpdates {
    /// Begins an empty graph with nodes that have `room` for so many pieces.
    pub fn begin(graph: &mut Graph, kernel: &Arc<UpdateKernel>, room: usize) -> Result<Self> {
        let mut this = Self { kernel: Some(kernel.clone()), ..Self::default() };
        for _ in 0..room.div_ceil(Batch::UPDATES) {
            let batch = Batch::new();
            let node = graph.add(kernel.work(&batch), this.last_node().as_slice())?;
            this.batches.push((batch, node, false));
        }
        Ok(this)
    }

    /// The node that all steps must follow.
    pub fn last_node(&self) -> Option<Node> {
        self.batches.last().map(|it| it.1)
    }

    /// Adds the next step, with its node if that is a kernel's.
    pub fn add_step(&mut self, graph: &mut Graph, node: Option<Node>) -> Result<()> {
        if !self.batches.is_empty() {
            let node = node.map(|node| graph.make_updatable(node)).transpose()?;
            self.steps.push(node.map(|node| Updated { node, places: SmallVec::new() }));
        }
        Ok(())
    }

    /// Takes a step's new grid, and what has changed of its parameters. Returns how many pieces
    /// found no room, which the host has to set.
    #[inline]
    pub fn take(&mut self, step: usize, grid: Option<[u32; 3]>, [old, new]: [&[u8]; 2]) -> usize {
        let grid = grid.map(|sides| sides.map(u32::to_ne_bytes));
        let mut left =
            usize::from(grid.is_some_and(|it| !self.set(step, Piece::Grid, it.as_flattened())));
        let pieces = old.chunks(Piece::BYTES).zip(new.chunks(Piece::BYTES));
        for ((old, new), offset) in pieces.zip((0..).step_by(Piece::BYTES)) {
            left += usize::from(old != new && !self.set(step, Piece::Params(offset), new));
        }
        left
    }

    /// Says whether there is room.
    #[inline]
    fn set(&mut self, step: usize, piece: Piece, value: &[u8]) -> bool {
        let Some(Some(Updated { node, places })) = self.steps.get_mut(step) else { return false };
        let known = places.iter().find(|it| it.0 == piece).map(|it| it.1 as usize);
        let place = known.unwrap_or(self.used);
        let Some((batch, _, is_stale)) = self.batches.get_mut(place / Batch::UPDATES) else {
            return false;
        };
        if known.is_none() {
            places.push((piece, place as u32));
            self.used += 1;
        }
        batch.set(place % Batch::UPDATES, *node, piece, value);
        *is_stale = true;
        true
    }

    /// Hands the batches that have changed to their nodes.
    ///
    /// # Safety
    ///
    /// `executable` was made from the graph that this has begun, which is alive.
    pub unsafe fn send(&mut self, executable: &mut Executable) -> Result<()> {
        let Some(kernel) = &self.kernel else { return Ok(()) };
        for (batch, node, is_stale) in &mut self.batches {
            if std::mem::take(is_stale) {
                // SAFETY: the node is that graph's, and a kernel's.
                unsafe { executable.set(*node, kernel.work(batch)) }?;
            }
        }
        Ok(())
    }
}

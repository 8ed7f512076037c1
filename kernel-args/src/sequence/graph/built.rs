//! One graph of a sequence, and its updates.

use std::sync::Arc;

use super::device_updates::DeviceUpdates;
use super::order::Follows;
use super::steps::Steps;
use crate::Result;
use crate::driver::{
    Context, Current, Executable, Geometry, Graph, Node, Relaxed, Stream, UpdateKernel, Work,
};
use crate::memory::Timeline;
use crate::sequence::stats::SequenceStats;

/// What a graph needs for updates from the device.
pub(super) struct OnDevice<'a> {
    pub kernel: &'a Arc<UpdateKernel>,
    /// For so many pieces.
    pub room: usize,
    /// That of a stream which follows every launch.
    pub timeline: Arc<Timeline>,
}

/// The updates that the host has made, and that the device could have made with more room.
#[derive(Clone, Copy, Default)]
pub(super) struct Missed {
    pub nodes: usize,
    pub pieces: usize,
}

pub(crate) struct Built {
    executable: Executable,
    nodes: Vec<Node>,
    /// Updates name the nodes of the source graph. `None` only as it drops.
    source: Option<Graph>,
    /// What the nodes run now. Its kernels keep the graph's modules loaded.
    last: Steps,
    updates: DeviceUpdates,
    needs_upload: bool,
    /// The device's updates use the source graph's handles, so that must outlive the launches.
    stream: Option<(Arc<Context>, Arc<Timeline>)>,
}

impl Built {
    #[cold]
    pub(super) fn new(
        (current, relaxed): (Current<'_>, &Relaxed),
        (steps, follows): (&Steps, Option<&Follows>),
        on_device: Option<OnDevice<'_>>,
    ) -> Result<Self> {
        let (mut graph, mut nodes) = (Graph::new(current)?, Vec::<Node>::new());
        let begin = |it: &OnDevice<'_>| DeviceUpdates::begin(&mut graph, it.kernel, it.room);
        let mut updates = on_device.as_ref().map(begin).transpose()?.unwrap_or_default();
        for index in 0..steps.list.len() {
            let (previous, work) = (index.checked_sub(1), steps.work(index));
            let is_kernel = |at| matches!(steps.work(at), Work::Kernel { .. } | Work::Captured(_));
            let is_programmatic = match work {
                Work::Kernel { config, .. } => config.attributes.programmatic,
                Work::Captured(kernel) => kernel.is_programmatic(),
                _ => false,
            };
            let node = match *follows.map_or(previous.as_slice(), |it| it.of(index)) {
                [] => graph.add(work, updates.last_node().as_slice()),
                // As on a stream, it may overlap only the kernel just before it.
                [only] if is_programmatic && Some(only) == previous && is_kernel(only) => {
                    graph.add_programmatic(work, nodes[only])
                }
                ref all => graph.add(work, &Vec::from_iter(all.iter().map(|&it| nodes[it]))),
            }?;
            updates.add_step(&mut graph, work.with_params(|_| node))?;
            nodes.push(node);
        }
        Ok(Self {
            executable: graph.instantiate(current, relaxed)?,
            nodes,
            source: Some(graph),
            last: steps.clone(),
            updates,
            needs_upload: on_device.is_some(),
            stream: on_device.map(|it| (current.context().clone(), it.timeline)),
        })
    }

    /// Takes steps of the same shape. After a failure the graph is of no more use.
    pub(super) fn update(&mut self, steps: &Steps, stats: &mut SequenceStats) -> Result<Missed> {
        let mut missed = Missed::default();
        for index in 0..self.nodes.len() {
            if !self.last.is_like(steps, index) {
                self.update_step(steps, index, &mut missed)?;
                self.last.adopt(steps, index);
                stats.nodes_updated += 1;
            }
        }
        // SAFETY: both are of the source graph.
        unsafe { self.updates.send(&mut self.executable) }?;
        Ok(missed)
    }

    #[inline(always)]
    fn update_step(&mut self, steps: &Steps, index: usize, missed: &mut Missed) -> Result<()> {
        let (node, old, new) = (self.nodes[index], self.last.work(index), steps.work(index));
        let (before, after) = (old.geometry(), new.geometry());
        let grid = after.map(|it| it.grid).filter(|&grid| before.is_some_and(|it| it.grid != grid));
        // The device takes a grid for a count of clusters, and cannot change a block at all.
        let is_anew = grid.is_some() && !steps.ignores_clusters(index);
        let block = |geometry: Option<Geometry>| geometry.map(|it| (it.block, it.shared_memory));
        let needs_host = is_anew || block(before) != block(after);
        let grid = grid.filter(|_| !is_anew);
        let left = old
            .with_params(|old| new.with_params(|new| self.updates.take(index, grid, [old, new])));
        match left.flatten() {
            Some(_) if needs_host => {}
            Some(0) => return Ok(()),
            Some(left) => {
                *missed = Missed { nodes: missed.nodes + 1, pieces: missed.pieces + left }
            }
            None => {}
        }
        self.needs_upload |= self.stream.is_some() && left.is_some();
        // SAFETY: the node is this graph's, and equal shapes have equal kinds of step.
        unsafe {
            if is_anew {
                self.executable.set_anew(node, new)
            } else {
                self.executable.set(node, new)
            }
        }
    }

    /// How many pieces the device sets in each launch.
    pub(super) fn pieces(&self) -> usize {
        self.updates.used
    }

    /// # Safety
    ///
    /// Running the steps is sound.
    pub unsafe fn launch(&mut self, on: Stream<'_>) -> Result<()> {
        if self.needs_upload {
            self.executable.upload(on)?;
            self.needs_upload = false;
        }
        // SAFETY: the nodes run those steps, once the first have updated them.
        unsafe { self.executable.launch(on) }
    }
}

impl Drop for Built {
    fn drop(&mut self) {
        if let Some((context, timeline)) = self.stream.take() {
            timeline.keep(context, self.source.take());
        }
    }
}

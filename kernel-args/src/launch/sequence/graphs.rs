//! The graphs of recent batches, and bringing one up to date with a new batch.

use std::ops::Range;
use std::sync::Arc;

use super::SequenceStats;
use crate::Result;
use crate::driver::{Device, Geometry, Graph, GraphBuilder, Node};
use crate::launch::bound::Bound;
use crate::launch::geometry::Plan;

const MOST_GRAPHS: usize = 32;

/// What cannot change in a graph once it is built.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    function: usize,
    cluster: Option<[u32; 3]>,
    zeroes: bool,
    /// Where the step's parameters end in the batch's bytes.
    end: usize,
}

#[derive(Clone)]
struct Step {
    shape: Shape,
    /// An index into the batch's kernels.
    kernel: usize,
    geometry: Geometry,
    zero: Range<u64>,
}

/// Launches in packed form. Padding is zero, so equal arguments are equal bytes.
#[derive(Clone, Default)]
pub(super) struct Steps {
    steps: Vec<Step>,
    bytes: Vec<u8>,
    kernels: Vec<Arc<Bound>>,
}

impl Steps {
    #[inline]
    pub fn push(&mut self, kernel: &Arc<Bound>, plan: &Plan, zero: Range<u64>, params: &[u8]) {
        let known = self.kernels.iter().rposition(|known| Arc::ptr_eq(known, kernel));
        let index = known.unwrap_or_else(|| {
            self.kernels.push(kernel.clone());
            self.kernels.len() - 1
        });
        self.bytes.extend_from_slice(params);
        let shape = Shape {
            function: kernel.function.id(),
            cluster: plan.attributes.cluster,
            zeroes: !zero.is_empty(),
            end: self.bytes.len(),
        };
        self.steps.push(Step { shape, kernel: index, geometry: plan.geometry, zero });
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.bytes.clear();
        self.kernels.clear();
    }

    /// Each step, with where its parameters are.
    fn iter(&self) -> impl Iterator<Item = (&Step, Range<usize>)> {
        self.steps.iter().scan(0, |start, step| {
            Some((step, std::mem::replace(start, step.shape.end)..step.shape.end))
        })
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.steps.len() == other.steps.len()
            && self.steps.iter().zip(&other.steps).all(|(a, b)| a.shape == b.shape)
    }
}

struct Cached {
    graph: Graph,
    /// For each step, the node that zeroes its scratch space and that of its kernel.
    nodes: Vec<(Option<Node>, Node)>,
    /// What the nodes hold now. Its kernels keep the graph's modules loaded.
    last: Steps,
}

impl Cached {
    #[cold]
    fn build(device: &Arc<Device>, steps: &Steps) -> Result<Self> {
        let mut builder = GraphBuilder::new(device)?;
        let add = |(step, params): (&Step, Range<usize>)| {
            let zero =
                step.shape.zeroes.then(|| builder.add_zero(step.zero.clone())).transpose()?;
            let function = &steps.kernels[step.kernel].function;
            Ok((
                zero,
                builder.add_kernel(
                    function,
                    step.geometry,
                    step.shape.cluster,
                    &steps.bytes[params],
                )?,
            ))
        };
        let nodes = steps.iter().map(add).collect::<Result<_>>()?;
        Ok(Self { graph: builder.instantiate()?, nodes, last: steps.clone() })
    }

    fn update(&mut self, steps: &Steps, stats: &mut SequenceStats) -> Result<()> {
        for (((step, range), last), &(zero, kernel)) in
            steps.iter().zip(&mut self.last.steps).zip(&self.nodes)
        {
            if let Some(node) = zero.filter(|_| step.zero != last.zero) {
                // SAFETY: the node is this graph's.
                unsafe { self.graph.set_zero(node, step.zero.clone()) }?;
                last.zero = step.zero.clone();
            }
            let params = &steps.bytes[range.clone()];
            if step.geometry != last.geometry || *params != self.last.bytes[range] {
                // SAFETY: the node is this graph's.
                unsafe {
                    self.graph.set_kernel(
                        kernel,
                        &steps.kernels[step.kernel].function,
                        step.geometry,
                        params,
                    )
                }?;
                last.geometry = step.geometry;
                stats.nodes_updated += 1;
            }
        }
        self.last.bytes.copy_from_slice(&steps.bytes);
        Ok(())
    }
}

/// Least recently used first.
#[derive(Default)]
pub(super) struct Graphs(Vec<Cached>);

impl Graphs {
    /// A graph whose nodes are `steps`. The driver may refuse an update, as of a memset that grows
    /// a lot, and then the graph is built anew.
    pub fn update(
        &mut self,
        device: &Arc<Device>,
        steps: &Steps,
        stats: &mut SequenceStats,
    ) -> Result<&mut Graph> {
        let found = self.0.iter().rposition(|cached| cached.last.has_shape_of(steps));
        let updated = found
            .map(|index| self.0.remove(index))
            .and_then(|mut cached| cached.update(steps, stats).ok().map(|()| cached));
        let cached = match updated {
            Some(cached) => cached,
            None => {
                device.enter()?;
                Cached::build(device, steps).inspect(|_| stats.graphs_built += 1)?
            }
        };
        if self.0.len() == MOST_GRAPHS {
            self.0.remove(0);
        }
        self.0.push(cached);
        Ok(&mut self.0.last_mut().expect("one was just pushed").graph)
    }
}

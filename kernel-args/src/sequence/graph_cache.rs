//! The graphs of recent recordings, and bringing one up to date with a new recording.

use std::ops::Range;
use std::sync::Arc;

use super::stats::SequenceStats;
use crate::Result;
use crate::driver::{Config, Current, Graph, GraphBuilder, Node, Relaxed};
use crate::launch::{Call, LoadedKernel};

const MOST_GRAPHS: usize = 32;

/// What cannot change in a graph once it is built.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    function: usize,
    cluster: Option<[u32; 3]>,
    zeroes: bool,
    /// Where the step's parameters end in the recording's bytes.
    end: usize,
}

#[derive(Clone)]
struct Step {
    shape: Shape,
    /// An index into the recording's kernels.
    kernel: usize,
    config: Config,
    zero: Range<u64>,
}

/// Launches in packed form. Padding is zero, so equal arguments are equal bytes.
#[derive(Clone, Default)]
pub(super) struct Steps {
    steps: Vec<Step>,
    bytes: Vec<u8>,
    kernels: Vec<Arc<LoadedKernel>>,
}

impl Steps {
    #[inline]
    pub fn push(&mut self, call: &Call<'_>, zero: Range<u64>) {
        let Call { kernel, config, .. } = *call;
        let known = self.kernels.iter().rposition(|known| Arc::ptr_eq(known, kernel));
        let index = known.unwrap_or_else(|| {
            self.kernels.push(kernel.clone());
            self.kernels.len() - 1
        });
        self.bytes.extend_from_slice(call.params);
        let shape = Shape {
            function: kernel.function.id(),
            cluster: config.attributes.cluster,
            zeroes: !zero.is_empty(),
            end: self.bytes.len(),
        };
        self.steps.push(Step { shape, kernel: index, config: *config, zero });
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
    fn build(current: Current<'_>, relaxed: &Relaxed, steps: &Steps) -> Result<Self> {
        let mut builder = GraphBuilder::new(current)?;
        let add = |(step, params): (&Step, Range<usize>)| {
            let zero =
                step.shape.zeroes.then(|| builder.add_zero(step.zero.clone())).transpose()?;
            let function = &steps.kernels[step.kernel].function;
            Ok((zero, builder.add_kernel(function, &step.config, &steps.bytes[params])?))
        };
        let nodes = steps.iter().map(add).collect::<Result<_>>()?;
        Ok(Self { graph: builder.instantiate(current, relaxed)?, nodes, last: steps.clone() })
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
            if step.config != last.config || *params != self.last.bytes[range] {
                let function = &steps.kernels[step.kernel].function;
                // SAFETY: the node is this graph's.
                unsafe { self.graph.set_kernel(kernel, function, step.config.geometry, params) }?;
                last.config = step.config;
                stats.nodes_updated += 1;
            }
        }
        self.last.bytes.copy_from_slice(&steps.bytes);
        Ok(())
    }
}

/// Least recently used first.
#[derive(Default)]
pub(super) struct GraphCache(Vec<Cached>);

impl GraphCache {
    /// A graph whose nodes are `steps`. The driver may refuse an update, as of a memset that grows
    /// a lot, and then the graph is built anew.
    pub fn update(
        &mut self,
        current: Current<'_>,
        relaxed: &Relaxed,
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
                current.context().enter()?;
                Cached::build(current, relaxed, steps).inspect(|_| stats.graphs_built += 1)?
            }
        };
        if self.0.len() == MOST_GRAPHS {
            self.0.remove(0);
        }
        self.0.push(cached);
        Ok(&mut self.0.last_mut().expect("it was just pushed").graph)
    }
}

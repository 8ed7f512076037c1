//! The graphs of recent runs, and whether a new one is worth building.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::order::Follows;
use super::steps::{EDGES, Plan, Steps};
use crate::Result;
use crate::driver::{Current, Executable, Graph, Node, Relaxed, Work};
use crate::sequence::stats::SequenceStats;

/// What has not been used for this many runs is forgotten, once there are more entries than so
/// many runs have parts. A long loop may come back to a shape much later, as a model does to
/// cuBLAS's kernels for short contexts with each new prompt.
pub(crate) const RUNS_KEPT: u64 = 32;

// Steps earn credit and building a graph spends it, so that building cannot make a sequence much
// slower than plain launches. The unit is a twentieth of a plain launch's time. A step that is
// launched plainly earns 1, which allows 5% of overhead, and a replayed step earns the half launch
// that it saved. A list too short to gain earns nothing. Launching a graph takes as long as 2
// launches. Building one, launching it for the first time and destroying it takes as long as 2.5
// for each node, and 60 more.
const EARNED_PLAINLY: i64 = 1;
const EARNED_BY_REPLAY: i64 = 10;
const COST_OF_REPLAY: i64 = 40;
const COST_OF_NODE: i64 = 50;
const COST_OF_GRAPH: i64 = 1200;
const MOST_CREDIT: i64 = 50_000;
/// So many can be built at once, and for no credit.
const FREE_GRAPHS: u64 = 64;

struct Cached {
    executable: Executable,
    nodes: Vec<Node>,
    /// Updates name the nodes of the source graph.
    _source: Graph,
    /// What the nodes hold now. Its kernels keep the graph's modules loaded.
    last: Steps,
}

impl Cached {
    #[cold]
    fn build(
        current: Current<'_>,
        relaxed: &Relaxed,
        steps: &Steps,
        follows: Option<&Follows>,
    ) -> Result<Self> {
        let (mut graph, mut nodes) = (Graph::new(current)?, Vec::<Node>::new());
        for index in 0..steps.list.len() {
            let (previous, work) = (index.checked_sub(1), steps.work(index));
            let is_kernel = |at| matches!(steps.work(at), Work::Kernel { .. } | Work::Captured(_));
            let is_programmatic = match work {
                Work::Kernel { config, .. } => config.attributes.programmatic,
                Work::Captured(kernel) => kernel.is_programmatic(),
                _ => false,
            };
            let node = match *follows.map_or(previous.as_slice(), |it| it.of(index)) {
                // As on a stream, it may overlap only the kernel just before it.
                [only] if is_programmatic && Some(only) == previous && is_kernel(only) => {
                    graph.add_programmatic(work, nodes[only])
                }
                ref all => graph.add(work, &Vec::from_iter(all.iter().map(|&it| nodes[it]))),
            };
            nodes.push(node?);
        }
        let executable = graph.instantiate(current, relaxed)?;
        Ok(Self { executable, nodes, _source: graph, last: steps.clone() })
    }

    /// After a failure the graph is of no more use.
    fn update(&mut self, steps: &Steps, stats: &mut SequenceStats) -> Result<()> {
        for (index, &node) in self.nodes.iter().enumerate() {
            if self.last.adopt(steps, index) {
                // SAFETY: the node is this graph's, and equal shapes have equal kinds of step.
                unsafe { self.executable.set(node, steps.work(index)) }?;
                stats.nodes_updated += 1;
            }
        }
        Ok(())
    }
}

/// The graphs of one shape: one for each part of a run that has it, so that none overwrites
/// another.
struct Family {
    graphs: Vec<Cached>,
    /// The run before the last that had the shape, if there was one.
    earlier_run: Option<u64>,
    last_run: u64,
    /// How many of the graphs that run has used.
    used: usize,
}

impl Family {
    fn new(run: u64) -> Self {
        Self { graphs: Vec::new(), earlier_run: None, last_run: run, used: 0 }
    }

    fn enter(&mut self, run: u64) {
        if self.last_run != run {
            (self.earlier_run, self.last_run, self.used) = (Some(self.last_run), run, 0);
        }
    }

    /// Brings the run's next graph up to date, and says if there is one.
    fn update(&mut self, steps: &Steps, stats: &mut SequenceStats) -> bool {
        let Some(cached) = self.graphs.get_mut(self.used) else { return false };
        // The driver may refuse an update, as of a memset that grows a lot.
        if cached.update(steps, stats).is_err() {
            self.graphs.remove(self.used);
            return false;
        }
        self.used += 1;
        true
    }

    fn add(&mut self, built: Result<Cached>, stats: &mut SequenceStats) -> Option<&Executable> {
        let warn =
            |error| log::warn!("a sequence launches one by one, as its graph failed: {error}");
        self.graphs.insert(self.used, built.map_err(warn).ok()?);
        self.used += 1;
        stats.graphs_built += 1;
        Some(self.last_used())
    }

    fn last_used(&self) -> &Executable {
        &self.graphs[self.used - 1].executable
    }
}

pub(crate) struct GraphCache {
    families: HashMap<Vec<usize>, Family, FixedState>,
    credit: i64,
    /// How many parts there were since the last look for old shapes.
    parts: usize,
}

/// When a shape that has no graph gets one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Build {
    /// Never: the parts of this run will not come again.
    Never,
    /// At once: there is no sign yet that the lists change.
    AtOnce,
    /// When it has come in an earlier run too, and there is credit.
    OnRepeat,
}

impl GraphCache {
    pub fn new() -> Self {
        Self { families: HashMap::default(), credit: MOST_CREDIT, parts: 0 }
    }

    /// Call this once in `RUNS_KEPT` runs.
    pub fn forget_old(&mut self, run: u64) {
        let entries: usize = self.families.values().map(|it| it.graphs.len().max(1)).sum();
        if entries > std::mem::take(&mut self.parts).max(RUNS_KEPT as usize) {
            self.families.retain(|_, family| family.last_run + RUNS_KEPT >= run);
        }
    }

    /// The graph that now holds the steps, or `None` if they are to be launched one by one. Without
    /// `follows` they make a chain.
    pub fn prepare(
        &mut self,
        (current, relaxed): (Current<'_>, &Relaxed),
        (plan, follows): (&mut Plan, Option<&Follows>),
        (run, build): (u64, Build),
        stats: &mut SequenceStats,
    ) -> Result<Option<&Executable>> {
        let count = plan.len() as i64;
        let gain = EARNED_BY_REPLAY * count - COST_OF_REPLAY;
        if gain > 0 {
            self.credit = MOST_CREDIT.min(self.credit + EARNED_PLAINLY * count);
        }
        if build == Build::Never {
            return Ok(None);
        }
        self.parts += 1;
        if let Some(Follows { ends, steps }) = follows {
            [&[EDGES][..], ends, steps].iter().for_each(|it| plan.shape.extend_from_slice(it));
        }
        if !self.families.contains_key(&plan.shape) {
            self.families.insert(plan.shape.clone(), Family::new(run));
        }
        let family = self.families.get_mut(&plan.shape).expect("it was just added");
        family.enter(run);
        // A few steps gain nothing, and are worth a graph only while each run has them.
        let is_steady = family.earlier_run.is_some_and(|earlier| earlier + 1 == run);
        if gain <= 0 && !is_steady && build != Build::AtOnce {
            return Ok(None);
        }
        if family.update(&plan.steps, stats) {
            self.credit += gain.max(0);
            return Ok(Some(family.last_used()));
        }
        // A graph may have refused its update because of a fault.
        current.context().enter()?;
        if build != Build::AtOnce || stats.graphs_built >= FREE_GRAPHS {
            if family.earlier_run.is_none() || self.credit < 0 {
                return Ok(None);
            }
            self.credit -= COST_OF_GRAPH + COST_OF_NODE * count;
        }
        Ok(family.add(Cached::build(current, relaxed, &plan.steps, follows), stats))
    }
}

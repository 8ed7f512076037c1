//! The graphs of recent runs, and whether a new one is worth building.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::order::Follows;
use super::steps::{EDGES, Plan, Step, Steps};
use crate::Result;
use crate::driver::{Current, Executable, Graph, Node, Relaxed, Stream};
use crate::sequence::stats::SequenceStats;

/// What has not been used for this many runs is forgotten, once there are more entries than this.
pub(crate) const RUNS_KEPT: u64 = 32;

// Steps earn credit and building a graph spends it, so that building cannot make a sequence much
// slower than plain launches. The unit is a twentieth of a plain launch's time. A step that is
// launched plainly earns 1, which allows 5% of overhead, and a replayed step earns the half launch
// that it saved. A graph takes as long to build as 2 launches for each node, and 20 more.
const EARNED_PLAINLY: i64 = 1;
const EARNED_BY_REPLAY: i64 = 10;
const COST_OF_NODE: i64 = 40;
const COST_OF_GRAPH: i64 = 400;
const MOST_CREDIT: i64 = 20_000;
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
        for (index, step) in steps.list.iter().enumerate() {
            let previous = index.checked_sub(1);
            let node = match (step, follows.map_or(previous.as_slice(), |it| it.of(index))) {
                // Such an edge is only between two kernels.
                (Step::Kernel { config, .. }, &[only])
                    if config.attributes.programmatic
                        && matches!(steps.list[only], Step::Kernel { .. }) =>
                {
                    graph.add_programmatic(steps.work(index), nodes[only])
                }
                (_, follows) => graph
                    .add(steps.work(index), &Vec::from_iter(follows.iter().map(|&it| nodes[it]))),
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
    first_run: u64,
    last_run: u64,
    /// How many of the graphs that run has used.
    used: usize,
}

impl Family {
    fn new(run: u64) -> Self {
        Self { graphs: Vec::new(), first_run: run, last_run: run, used: 0 }
    }

    /// Brings the run's next graph up to date, and says if there is one.
    fn update(&mut self, run: u64, steps: &Steps, stats: &mut SequenceStats) -> bool {
        if std::mem::replace(&mut self.last_run, run) != run {
            self.used = 0;
        }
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
        Self { families: HashMap::default(), credit: MOST_CREDIT }
    }

    pub fn forget_old(&mut self, run: u64) {
        if self.families.len() as u64 > RUNS_KEPT {
            self.families.retain(|_, family| family.last_run + RUNS_KEPT >= run);
        }
    }

    /// Queues the steps, as a graph or one by one. Without `follows` they make a chain.
    ///
    /// # Safety
    ///
    /// Running the steps on the stream is sound, in any order that their edges allow.
    pub unsafe fn launch(
        &mut self,
        on: Stream<'_>,
        (plan, follows): (&mut Plan, Option<&Follows>),
        (run, build): (u64, Build),
        stats: &mut SequenceStats,
    ) -> Result<()> {
        let (relaxed, count) = (&Relaxed::enter()?, plan.len());
        let graph = if build == Build::Never {
            None
        } else {
            if let Some(Follows { ends, steps }) = follows {
                [&[EDGES][..], ends, steps].iter().for_each(|it| plan.shape.extend_from_slice(it));
            }
            let family = match self.families.get_mut(&plan.shape) {
                Some(family) => family,
                None => self.families.entry(plan.shape.clone()).or_insert(Family::new(run)),
            };
            if family.update(run, &plan.steps, stats) {
                Some(family.last_used())
            } else {
                // A graph may have refused its update because of a fault.
                on.current.context().enter()?;
                let is_free = build == Build::AtOnce && stats.graphs_built < FREE_GRAPHS;
                if is_free || (family.first_run != run && self.credit >= 0) {
                    self.credit -=
                        if is_free { 0 } else { COST_OF_GRAPH + COST_OF_NODE * count as i64 };
                    family.add(Cached::build(on.current, relaxed, &plan.steps, follows), stats)
                } else {
                    None
                }
            }
        };
        // SAFETY: the graph's nodes are the steps, which are sound to run. None is cooperative.
        let earned = unsafe {
            if let Some(graph) = graph {
                graph.launch(on)?;
                stats.graphs_launched += 1;
                EARNED_BY_REPLAY
            } else {
                (0..count).try_for_each(|index| plan.steps.work(index).launch(on, relaxed))?;
                stats.plain_launches += count as u64;
                EARNED_PLAINLY
            }
        };
        self.credit = MOST_CREDIT.min(self.credit + earned * count as i64);
        Ok(())
    }
}

//! The graphs of recent runs, and whether a new one is worth building.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::stats::SequenceStats;
use super::steps::{Plan, Step, Steps};
use crate::Result;
use crate::driver::{Current, Executable, Graph, Node, Relaxed, Stream};

/// What has not been used for this many runs is forgotten, once there are more entries than this.
pub(super) const RUNS_KEPT: u64 = 32;

// Building is paid for with credit, so that it cannot make a sequence much slower than plain
// launches. A plain launch is worth 20, and a graph takes two for each node and twenty more to
// build. So a step that is launched plainly allows for 5% on top, and a replayed one has saved half.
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
    fn build(current: Current<'_>, relaxed: &Relaxed, plan: &Plan) -> Result<Self> {
        let (mut graph, mut nodes, steps) = (Graph::new(current)?, Vec::<Node>::new(), &plan.steps);
        for (index, step) in steps.list.iter().enumerate() {
            let node = match (step, plan.follows(index)) {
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

    /// Swaps `steps` for the ones that the nodes held, unless it fails.
    fn update(&mut self, steps: &mut Steps, stats: &mut SequenceStats) -> Result<()> {
        for (index, &node) in self.nodes.iter().enumerate() {
            if !steps.agree(&self.last, index) {
                // SAFETY: the node is this graph's, and equal shapes have equal kinds of step.
                unsafe { self.executable.set(node, steps.work(index)) }?;
                stats.nodes_updated += 1;
            }
        }
        self.last.bytes.copy_from_slice(&steps.bytes);
        self.last.list.swap_with_slice(&mut steps.list);
        Ok(())
    }
}

/// The graphs of one shape: one for each part of a run that has it, so that none overwrites another.
struct Family {
    graphs: Vec<Cached>,
    first_run: u64,
    last_run: u64,
    /// How many of the graphs that run has used.
    used: usize,
}

pub(super) struct GraphCache {
    families: HashMap<Vec<usize>, Family, FixedState>,
    credit: i64,
}

/// When a shape that has no graph gets one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Build {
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

    /// Queues the steps, as a graph or one by one, and leaves others in their place.
    ///
    /// # Safety
    ///
    /// Running the steps on the stream is sound, in any order that their edges allow.
    pub unsafe fn launch(
        &mut self,
        on: Stream<'_>,
        plan: &mut Plan,
        (run, build): (u64, Build),
        stats: &mut SequenceStats,
    ) -> Result<()> {
        let (relaxed, count) = (&Relaxed::enter()?, plan.len());
        let graph = match build {
            Build::Never => None,
            _ => self.graph_for(on.current, relaxed, plan, (run, build), stats)?,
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

    fn graph_for(
        &mut self,
        current: Current<'_>,
        relaxed: &Relaxed,
        plan: &mut Plan,
        (run, build): (u64, Build),
        stats: &mut SequenceStats,
    ) -> Result<Option<&Executable>> {
        if !self.families.contains_key(&plan.shape) {
            let family = Family { graphs: Vec::new(), first_run: run, last_run: run, used: 0 };
            self.families.insert(plan.shape.clone(), family);
        }
        let family = self.families.get_mut(&plan.shape).expect("it was just made");
        if std::mem::replace(&mut family.last_run, run) != run {
            family.used = 0;
        }
        let index = family.used;
        let updated =
            family.graphs.get_mut(index).map(|cached| cached.update(&mut plan.steps, stats));
        if !matches!(updated, Some(Ok(()))) {
            // The driver may refuse an update, as of a memset that grows a lot.
            updated.inspect(|_| drop(family.graphs.remove(index)));
            current.context().enter()?;
            if build == Build::OnRepeat || stats.graphs_built >= FREE_GRAPHS {
                if family.first_run == run || self.credit < 0 {
                    return Ok(None);
                }
                self.credit -= COST_OF_GRAPH + COST_OF_NODE * plan.len() as i64;
            }
            match Cached::build(current, relaxed, plan) {
                Ok(cached) => family.graphs.insert(index, cached),
                Err(error) => {
                    log::warn!("a sequence launches one by one, since its graph failed: {error}");
                    return current.context().enter().map(|_| None);
                }
            }
            stats.graphs_built += 1;
        }
        family.used += 1;
        Ok(Some(&family.graphs[index].executable))
    }
}

//! The graphs of recent runs, and whether a new one is worth building.

use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::built::{Built, Missed, OnDevice};
use super::order::Follows;
use super::steps::{EDGES, Plan, Steps};
use crate::Result;
use crate::driver::{Batch, Relaxed, UserStream};
use crate::memory::Memory;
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
// A graph is built again for updates from the device, once those would have paid for that. They
// cost the GPU time, so they count only beyond what the host can do while the GPU runs the nodes.
const COST_OF_UPDATE: i64 = 4;
const HIDDEN_BY_NODE: i64 = 2;
const COST_OF_BATCH: i64 = 40;
const MOST_CREDIT: i64 = 50_000;
/// So many can be built at once, and for no credit.
const FREE_GRAPHS: u64 = 64;

/// The graphs of one shape: one for each part of a run that has it, so that none overwrites
/// another.
struct Family {
    /// Each with what updates from the device would have saved it.
    graphs: Vec<(Built, i64)>,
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

    /// Brings the run's next graph up to date, if there is one.
    fn update(&mut self, steps: &Steps, stats: &mut SequenceStats) -> Option<Missed> {
        // The driver may refuse an update, as of a memset that grows a lot.
        let updated = self.graphs.get_mut(self.used)?.0.update(steps, stats).ok();
        match updated {
            Some(_) => self.used += 1,
            None => _ = self.graphs.remove(self.used),
        }
        updated
    }

    fn add(&mut self, built: Result<Built>, stats: &mut SequenceStats) -> Option<&mut Built> {
        let warn =
            |error| log::warn!("a sequence launches one by one, as its graph failed: {error}");
        self.graphs.insert(self.used, (built.map_err(warn).ok()?, 0));
        self.used += 1;
        stats.graphs_built += 1;
        Some(&mut self.graphs[self.used - 1].0)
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
        (memory, on, relaxed): (&Memory, UserStream<'_>, &Relaxed),
        (plan, follows): (&mut Plan, Option<&Follows>),
        (run, build): (u64, Build),
        stats: &mut SequenceStats,
    ) -> Result<Option<&mut Built>> {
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
        let cost = COST_OF_GRAPH + COST_OF_NODE * count;
        let new = |on_device| Built::new((on.current, relaxed), (&plan.steps, follows), on_device);
        if let Some(Missed { nodes, pieces }) = family.update(&plan.steps, stats) {
            self.credit += gain.max(0);
            let (graph, saved) = &mut family.graphs[family.used - 1];
            let batches = pieces.div_ceil(Batch::UPDATES) as i64;
            let hidden = HIDDEN_BY_NODE * count + COST_OF_BATCH * batches;
            *saved += (COST_OF_UPDATE * nodes as i64 - hidden).max(0);
            // No one timeline follows the launches of a sequence that has each thread's own stream.
            let pays = *saved >= cost && !on.key().is_per_thread();
            if let Some(kernel) = memory.update_kernel.as_ref().filter(|_| pays) {
                let (timeline, room) = (memory.pool.timelines.of(on), graph.pieces() + pieces);
                match new(Some(OnDevice { kernel, room: room + room / 4, timeline })) {
                    Ok(new) => {
                        (*graph, *saved, stats.graphs_built) = (new, 0, stats.graphs_built + 1)
                    }
                    Err(error) => {
                        log::info!("the host goes on updating a sequence's graph: {error}");
                        *saved = i64::MIN;
                    }
                }
            }
            return Ok(Some(graph));
        }
        // A graph may have refused its update because of a fault.
        on.current.context().enter()?;
        if build != Build::AtOnce || stats.graphs_built >= FREE_GRAPHS {
            if family.earlier_run.is_none() || self.credit < 0 {
                return Ok(None);
            }
            self.credit -= cost;
        }
        Ok(family.add(new(None), stats))
    }
}

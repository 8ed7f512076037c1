//! What a sequence has recorded, when that is cut into parts, and queueing a part.

use super::part::PartMemory;
use crate::driver::{StreamKey, UserStream};
use crate::memory::{Access, DeviceAllocation, Flush, HasPool, Memory};
use crate::sequence::capture::cache::LibraryCache;
use crate::sequence::graph::cache::{Build, GraphCache, RUNS_KEPT};
use crate::sequence::graph::edges::Touch;
use crate::sequence::graph::order::Order;
use crate::sequence::graph::steps::Plan;
use crate::sequence::stats::SequenceStats;
use crate::{Error, Result};

/// Once a scope has had this many steps, its runs are cut into parts, so that the GPU starts while
/// the host records the rest. For a shorter run the gaps between the parts cost more than that.
const LONG_RUN: usize = 128;
/// Each part is recorded in about the time that the GPU takes for the one before.
const FIRST_PART: usize = 16;
const PART_GROWTH: usize = 2;
const LARGEST_PART: usize = 1024;

pub(crate) struct State {
    pub plan: Plan,
    /// `None` if each step follows the one before.
    pub order: Option<Order>,
    pub memory: PartMemory,
    pub libraries: LibraryCache,
    graphs: GraphCache,
    pub stats: SequenceStats,
    /// The run's number.
    pub run: u64,
    /// The stream as the run's own thread names it.
    pub stream: StreamKey,
    /// What the marks on buffers lead to.
    pub scope: Flush,
    /// The failure of a flush that a buffer asked for, which the scope must report too.
    pub failure: Option<Error>,
    build: Build,
    is_long: bool,
    part_limit: usize,
    /// The steps and library calls of the run that are no longer in the plan.
    pub earlier_steps: usize,
}

impl State {
    pub fn new(scope: Flush) -> Self {
        Self {
            plan: Plan::default(),
            order: None,
            memory: PartMemory::default(),
            libraries: LibraryCache::default(),
            graphs: GraphCache::new(),
            stats: SequenceStats::default(),
            run: 0,
            stream: StreamKey::LEGACY,
            scope,
            failure: None,
            build: Build::AtOnce,
            is_long: false,
            part_limit: FIRST_PART,
            earlier_steps: 0,
        }
    }

    /// Notes an access to one of our buffers, by the step that is about to be pushed.
    #[inline(always)]
    pub fn touch(&mut self, allocation: &DeviceAllocation<impl HasPool>, access: Access) {
        let touch = self.memory.touch(allocation, access, (&self.scope, self.stream));
        self.note(touch);
    }

    /// Notes a touch by the step that is about to be pushed. If that is not pushed after all, the
    /// next one gets edges that it does not need.
    #[inline(always)]
    pub fn note(&mut self, touch: Touch) {
        if let Some(order) = &mut self.order {
            order.touches.push((self.plan.len(), touch));
        }
    }

    /// Whether the part should be queued now, though the run goes on.
    #[inline]
    pub fn is_part_full(&mut self) -> bool {
        if !self.is_long && self.earlier_steps + self.plan.len() >= LONG_RUN {
            // The next run is cut in other places than this one, so its graphs would be wasted.
            (self.is_long, self.build) = (true, Build::Never);
        }
        let is_full = self.is_long && self.plan.len() >= self.part_limit;
        if is_full && self.build != Build::Never {
            self.part_limit = LARGEST_PART.min(self.part_limit * PART_GROWTH);
        }
        is_full
    }

    /// Queues the part. It is gone afterwards, also if this fails.
    pub fn queue(&mut self, memory: &Memory, on: UserStream<'_>) -> Result<()> {
        let Self { plan, order, graphs, stats, run, build, .. } = self;
        let launch = |all: &dyn Fn(usize) -> Access| {
            let follows = order.as_mut().map(|order| order.finish(plan.len(), all));
            // SAFETY: each step came from a `Call` or a buffer's own method, and its memory is
            // alive and ordered. Whoever made the sequence parallel vouched for the edges.
            unsafe { graphs.launch(*on, (plan, follows), (*run, *build), stats) }
        };
        let queued = self.memory.around(on, launch);
        queued.and(self.clear(memory, Some(on)))
    }

    /// Ends the part, whose steps were queued `on` a stream or are else dropped.
    pub fn clear(&mut self, memory: &Memory, on: Option<UserStream<'_>>) -> Result<()> {
        self.earlier_steps += self.plan.len();
        self.plan.clear();
        self.order.iter_mut().for_each(|order| order.touches.clear());
        self.memory.release(memory, on, &self.scope)
    }

    /// Drops what is not queued. Makes no driver call.
    pub fn end_run(&mut self, memory: &Memory) {
        _ = self.clear(memory, None);
        self.memory.end_run();
        self.order.iter_mut().for_each(Order::end_run);
        let steps = std::mem::take(&mut self.earlier_steps);
        self.build = match self.build {
            Build::Never => Build::AtOnce,
            Build::AtOnce if steps > 0 => Build::OnRepeat,
            build => build,
        };
        (self.failure, self.part_limit) = (None, FIRST_PART);
        self.run += 1;
        self.libraries.end_run(self.run, steps);
        if self.run.is_multiple_of(RUNS_KEPT) {
            self.graphs.forget_old(self.run);
        }
    }
}

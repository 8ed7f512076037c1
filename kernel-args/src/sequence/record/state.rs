//! What a sequence has recorded, and queueing that.

use std::panic::Location;
use std::sync::Arc;

use super::cutting::Cutting;
use super::part::PartMemory;
use super::pause::Pause;
use crate::call::scope::Why;
use crate::driver::{Event, OwnedStream, Relaxed, Stream, StreamKey, UserStream};
use crate::memory::{Access, Block, Flush, Memory, Timeline};
use crate::sequence::capture::{Capturer, Sites};
use crate::sequence::graph::{Build, Built, GraphCache, Order, Plan, RUNS_KEPT, Touch, Trial};
use crate::sequence::picture::Picture;
use crate::sequence::stats::{Cut, SequenceStats};
use crate::{Error, Result};

/// A capture of a library call that is under way on the run's stream.
pub(super) struct Capturing {
    pub timeline: Arc<Timeline>,
    /// The end of a part that was flushed meanwhile, which the stream has yet to wait for.
    pub flushed: Option<Arc<Event>>,
}

pub(crate) struct State {
    pub(super) plan: Plan,
    /// Only a parallel sequence has one.
    pub trial: Option<Trial>,
    pub(super) is_parallel: bool,
    order: Order,
    pub(super) memory: PartMemory,
    pub(super) sites: Sites,
    pub(super) capturing: Option<Capturing>,
    graphs: GraphCache,
    private: Option<OwnedStream>,
    /// A capture takes it out of the lock.
    pub(super) capturer: Option<Box<Capturer>>,
    pub stats: SequenceStats,
    pub cuts: Vec<Cut>,
    /// Only a sequence that is drawn has one.
    pub picture: Option<Picture>,
    /// The run's number, and where it was begun.
    pub(super) run: u64,
    pub(super) caller: &'static Location<'static>,
    /// The stream as the run's own thread names it.
    pub(super) stream: StreamKey,
    /// What the marks on buffers lead to.
    scope: Flush,
    /// A failure that only the scope can report.
    pub failure: Option<Error>,
    pub(super) build: Build,
    pub(super) cutting: Cutting,
    pub(super) pause: Pause,
}

impl State {
    pub(super) fn new(scope: Flush, memory: &Memory) -> Self {
        Self {
            plan: Plan::new(memory.arenas.copy_kernel()),
            trial: None,
            is_parallel: false,
            order: Order::default(),
            memory: PartMemory::default(),
            sites: Sites::default(),
            capturing: None,
            graphs: GraphCache::new(),
            private: None,
            capturer: None,
            stats: SequenceStats::default(),
            cuts: Vec::new(),
            picture: None,
            run: 0,
            caller: Location::caller(),
            stream: StreamKey::LEGACY,
            scope,
            failure: None,
            build: Build::AtOnce,
            cutting: Cutting::default(),
            pause: Pause::default(),
        }
    }

    pub fn hold(&mut self, identity: usize) {
        self.memory.held.insert(identity);
    }

    /// Notes an access to one of our buffers, by the step that is about to be pushed.
    #[inline(always)]
    pub(super) fn touch(&mut self, block: &Arc<Block>, access: Access) {
        let touch = self.memory.touch(block, access, (&self.scope, self.stream));
        self.note(touch);
    }

    /// Notes a touch by the step that is about to be pushed. If that is not pushed after all, the
    /// next one gets edges that it does not need.
    #[inline(always)]
    pub(super) fn note(&mut self, touch: Touch) {
        if self.is_parallel {
            self.order.touches.push((self.plan.len(), touch));
        }
    }

    /// Counts a cut, and says whether it is the first of its kind.
    pub(super) fn note_cut(&mut self, Why(location, reason): Why) -> bool {
        let known = self.cuts.iter_mut().find(|it| (it.location, it.reason) == (location, reason));
        let is_new = known.map(|cut| cut.count += 1).is_none();
        self.cuts.extend(is_new.then_some(Cut { location, reason, count: 1 }));
        is_new
    }

    /// Counts a call, and says whether the part should be queued now.
    #[inline]
    pub(super) fn count(&mut self, cost: usize) -> bool {
        if self.cutting.count(cost) {
            // The next run is cut in other places than this one, so its graphs would be wasted.
            self.build = Build::Never;
        }
        self.cutting.cuts()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plan.len() == 0 && self.memory.is_empty()
    }

    /// Queues the part. It is gone afterwards, also if this fails.
    pub(super) fn queue(&mut self, memory: &Memory, on: UserStream<'_>) -> Result<()> {
        self.picture.iter_mut().for_each(Picture::end_part);
        let queued = self.launch(memory, on).and(self.clear(memory, Some(on)));
        queued.and_then(|()| self.sites.after_part(on.current))
    }

    fn launch(&mut self, memory: &Memory, on: UserStream<'_>) -> Result<()> {
        let Self { plan, order, memory: part, graphs, stats, capturing, .. } = self;
        let (relaxed, count) = (Relaxed::enter()?, plan.len());
        let follows = self.is_parallel.then(|| order.finish(count, |number| part.all(number)));
        let build = (self.run, if count == 0 { Build::Never } else { self.build });
        let graph = graphs.prepare((memory, on, &relaxed), (plan, follows), build, stats)?;
        let mut launch = |stream: Stream<'_>, graph: Option<&mut Built>| {
            part.arenas.iter_mut().try_for_each(|arena| arena.send(stream))?;
            // SAFETY: each step came from a `Call`, none is cooperative, and its memory is alive and
            // ordered. Whoever made the sequence parallel vouched for the edges.
            let launched = unsafe {
                match graph {
                    Some(graph) => graph.launch(stream).map(|()| stats.graphs_launched += 1),
                    None => (0..count).try_for_each(|index| {
                        plan.steps.work(index).launch(stream).map(|()| stats.plain_launches += 1)
                    }),
                }
            };
            launched.and(part.slices.record(stream, on.key(), &memory.pool))
        };
        if graph.is_none() && capturing.is_none() {
            return launch(*on, None);
        }
        let private = private_stream(&mut self.private, on)?;
        match capturing.as_ref().and_then(|it| it.timeline.fence()) {
            Some(fence) => private.wait_event(&fence),
            None => private.wait_stream(*on),
        }?;
        let launched = launch(private, graph);
        let joined = private.record_event().and_then(|end| match capturing {
            Some(Capturing { timeline, flushed }) => {
                timeline.move_fence(flushed.insert(Arc::new(end)).clone());
                Ok(())
            }
            None => on.wait_event(&end),
        });
        launched.and(joined.inspect_err(|_| _ = private.drain()))
    }

    /// Readies the private stream, whose priority cannot be asked for under a capture.
    pub(super) fn prepare_capture(&mut self, on: UserStream<'_>) -> Result<()> {
        private_stream(&mut self.private, on).map(drop)
    }

    /// Ends the part, whose steps were queued `on` a stream or are else dropped.
    pub(super) fn clear(&mut self, memory: &Memory, on: Option<UserStream<'_>>) -> Result<()> {
        self.cutting.end_part();
        self.plan.clear();
        self.order.touches.clear();
        self.memory.release(memory, on, &self.scope)
    }

    /// Drops what is not queued. Makes no driver call.
    pub(super) fn end_run(&mut self, memory: &Memory) {
        _ = self.clear(memory, None);
        self.memory.held.clear();
        self.order.end_run();
        self.build = match (self.build, self.cutting.end_run()) {
            (Build::Never, _) => Build::AtOnce,
            (Build::AtOnce, true) => Build::OnRepeat,
            (build, _) => build,
        };
        self.failure = None;
        self.run += 1;
        if self.run.is_multiple_of(RUNS_KEPT) {
            self.graphs.forget_old(self.run);
        }
    }
}

fn private_stream<'a>(slot: &'a mut Option<OwnedStream>, on: UserStream<'a>) -> Result<Stream<'a>> {
    let stream = match slot {
        Some(stream) => stream,
        none => none.insert(Relaxed::enter().and_then(|_relaxed| OwnedStream::like(*on))?),
    };
    Ok(stream.get(on.current))
}

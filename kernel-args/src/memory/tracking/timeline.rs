//! The recent events of each stream, and when a stream records one.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::CudaStream;
use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::Result;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{
    Context, ContextId, Current, Deferred, Event, Relaxed, Stream, StreamKey, UserStream, lock,
};

/// How many launches record an event after the last sign that streams share buffers.
const SHARING_LAUNCHES: usize = 4096;
/// A timeline looks for events that are done when it has this many, or twice as many as last time.
const LEAST_PRUNED: usize = 64;
const MOST_WAITS_KEPT: usize = 16;

static CLOCK: AtomicU64 = AtomicU64::new(1);

/// The stamp of work that has just been queued. No use has the stamp 0.
#[inline]
pub(crate) fn now() -> u64 {
    CLOCK.load(Ordering::SeqCst)
}

/// An event, which follows every use on its stream with a stamp up to `tick`.
#[derive(Clone)]
pub(super) struct Point {
    pub tick: u64,
    pub event: Arc<Event>,
}

pub(crate) struct Timeline {
    pub key: StreamKey,
    /// Kept alive, so that an event can still be put behind its work.
    pub cudarc: Deferred<Arc<CudaStream>>,
    /// Uses with a stamp up to this have finished.
    done: AtomicU64,
    /// Never held across a driver call, which can block when a stream's queue is full.
    recent: Mutex<Recent>,
    /// How often a capture of our own has begun or ended.
    capture_edges: AtomicUsize,
}

#[derive(Default)]
struct Recent {
    /// Oldest first.
    points: VecDeque<Point>,
    left_by_pruning: usize,
    spare: Vec<Arc<Event>>,
    /// During a capture of our own, an event that follows every use.
    fence: Option<Arc<Event>>,
    /// The latest tick of each other stream that this one has waited for.
    waited: SmallVec<[(StreamKey, u64); 4]>,
}

impl Timeline {
    /// A stream on which an event follows this one's work. Another thread's per-thread stream has
    /// no name here, but the legacy stream waits for it.
    pub(super) fn stream<'a>(&'a self, current: Current<'a>) -> Stream<'a> {
        let named = current.stream(&self.cudarc);
        if named.key() == self.key { named } else { Stream::legacy(current) }
    }

    /// Records an event behind all that is queued. `None` while the user captures the stream.
    pub(super) fn record(&self, current: Current<'_>) -> Result<Option<Point>> {
        let point = loop {
            // One of our captures is short enough to begin and end between two looks at the stream.
            let edges = self.capture_edges.load(Ordering::SeqCst);
            if edges % 2 == 1 {
                let Some(event) = lock(&self.recent).fence.clone() else { continue };
                return Ok(Some(Point { tick: 0, event }));
            }
            let event = self.spare_event(current)?;
            let point = Point { tick: CLOCK.fetch_add(1, Ordering::SeqCst), event };
            match self.stream(current).record_unless_capturing(&point.event) {
                _ if self.capture_edges.load(Ordering::SeqCst) != edges => {}
                Ok(true) => break point,
                refused => return refused.map(|_| None),
            }
        };
        let mut recent = lock(&self.recent);
        let place = recent.points.partition_point(|earlier| earlier.tick < point.tick);
        recent.points.insert(place, point.clone());
        if recent.points.len() >= LEAST_PRUNED.max(2 * recent.left_by_pruning) {
            drop(recent);
            self.prune(&Relaxed::enter()?)?;
        }
        Ok(Some(point))
    }

    fn spare_event(&self, current: Current<'_>) -> Result<Arc<Event>> {
        let spare = lock(&self.recent).spare.pop();
        spare.map_or_else(|| Event::new(current).map(Arc::new), Ok)
    }

    /// A stream finishes its events in order, so bisecting finds the last that is done.
    fn prune(&self, relaxed: &Relaxed) -> Result<()> {
        let mut unknown = lock(&self.recent).points.len();
        while unknown > 1 {
            unknown /= 2;
            let middle = lock(&self.recent).points.get(unknown).cloned();
            middle.map(|point| self.query(relaxed, point)).transpose()?;
        }
        let recent = &mut *lock(&self.recent);
        recent.left_by_pruning = recent.points.len();
        Ok(())
    }

    fn query(&self, relaxed: &Relaxed, Point { tick, event }: Point) -> Result<bool> {
        if !event.has_completed(relaxed)? {
            return Ok(false);
        }
        drop(event);
        self.done.fetch_max(tick, Ordering::AcqRel);
        let Recent { points, spare, .. } = &mut *lock(&self.recent);
        let finished = points.drain(..points.partition_point(|point| point.tick <= tick));
        spare.extend(finished.map(|point| point.event).filter(|it| Arc::strong_count(it) == 1));
        Ok(true)
    }

    /// The first event behind the use with `stamp`, which is recorded now if there is none. `None`
    /// if a capture prevents that.
    pub(super) fn point_after(&self, current: Current<'_>, stamp: u64) -> Result<Option<Point>> {
        let recent = lock(&self.recent);
        let first = recent.points.get(recent.points.partition_point(|point| point.tick < stamp));
        let first = first.cloned();
        drop(recent);
        if first.is_some() { Ok(first) } else { self.record(current) }
    }

    /// Call this before a capture of our own. The user does not know of that, so other threads
    /// wait for the fence that this records, where they would be refused.
    pub fn begin_capture(&self, current: Current<'_>) -> Result<()> {
        let event = self.spare_event(current)?;
        event.record(self.stream(current))?;
        lock(&self.recent).fence = Some(event);
        self.capture_edges.fetch_add(1, Ordering::SeqCst);
        Ok(())
    }

    /// The fence, during a capture of our own.
    pub fn fence(&self) -> Option<Arc<Event>> {
        lock(&self.recent).fence.clone()
    }

    /// `event` follows the fence, and work that the stream waits for when the capture ends.
    pub fn move_fence(&self, event: Arc<Event>) {
        let _earlier = lock(&self.recent).fence.replace(event);
    }

    pub fn end_capture(&self) {
        self.capture_edges.fetch_add(1, Ordering::SeqCst);
        let Recent { fence, spare, .. } = &mut *lock(&self.recent);
        spare.extend(fence.take().filter(|it| Arc::strong_count(it) == 1));
    }

    #[inline]
    pub(super) fn is_known_done(&self, stamp: u64) -> bool {
        stamp <= self.done.load(Ordering::Acquire)
    }

    /// Whether the use with `stamp` has finished. Never blocks.
    pub fn progress(&self, current: Current<'_>, relaxed: &Relaxed, stamp: u64) -> Progress {
        if self.is_known_done(stamp) {
            return Progress::Done;
        }
        match self.point_after(current, stamp) {
            Ok(Some(point)) => Progress::of(self.query(relaxed, point)),
            Ok(None) => Progress::Later,
            Err(error) => Progress::of(Err(error)),
        }
    }

    /// Keeps `value` until the work that is queued by now has finished. Makes no driver call.
    pub fn keep(self: Arc<Self>, context: Arc<Context>, value: impl Send + 'static) {
        let stamp = now();
        RELEASES.post(context.id(), move |relaxed, _| {
            let _kept = &value;
            let failed = |error| Progress::of(Err(error));
            context.enter().map_or_else(failed, |current| self.progress(current, relaxed, stamp))
        });
    }

    pub(super) fn has_waited_for(&self, other: &Self, stamp: u64) -> bool {
        lock(&self.recent).waited.iter().any(|&(key, tick)| key == other.key && tick >= stamp)
    }

    pub(super) fn note_wait(&self, other: &Self, tick: u64) {
        let waited = &mut lock(&self.recent).waited;
        waited.retain(|(key, _)| *key != other.key);
        if waited.len() == MOST_WAITS_KEPT {
            waited.remove(0);
        }
        waited.push((other.key, tick));
    }
}

/// The timelines of the streams that a runtime's memory remembers.
#[derive(Default)]
pub(crate) struct Timelines {
    all: Mutex<HashMap<StreamKey, Weak<Timeline>, FixedState>>,
    /// How many more launches record an event.
    sharing: AtomicUsize,
}

impl Timelines {
    pub fn of(&self, on: UserStream<'_>) -> Arc<Timeline> {
        let (key, mut all) = (on.key(), lock(&self.all));
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, timeline| timeline.strong_count() > 0);
            if !all.is_empty() {
                self.expect_sharing();
            }
            let cudarc = Deferred::new(ContextId::of(on.cudarc.context()), on.cudarc.clone());
            let (done, recent, capture_edges) = Default::default();
            let timeline = Arc::new(Timeline { key, cudarc, done, recent, capture_edges });
            all.insert(key, Arc::downgrade(&timeline));
            timeline
        })
    }

    /// cudarc's traits lend a stream without its `Arc`, so no timeline can be made for it.
    pub fn find(&self, key: StreamKey) -> Option<Arc<Timeline>> {
        lock(&self.all).get(&key)?.upgrade()
    }

    pub fn is_in_our_capture(&self, key: StreamKey) -> bool {
        self.find(key).is_some_and(|timeline| timeline.fence().is_some())
    }

    pub(super) fn expect_sharing(&self) {
        self.sharing.store(SHARING_LAUNCHES, Ordering::Relaxed);
    }

    /// Whether a launch on this stream is followed by an event. One on a per-thread stream always
    /// is, since no other thread could record it later.
    #[inline]
    pub fn records(&self, key: StreamKey) -> bool {
        self.sharing.load(Ordering::Relaxed) > 0 || key.is_per_thread()
    }

    /// Call this when a launch is queued and its uses have their stamps.
    #[inline]
    pub fn after_launch(&self, on: UserStream<'_>) -> Result<()> {
        if self.records(on.key()) { self.count_and_record(on) } else { Ok(()) }
    }

    #[inline(never)]
    fn count_and_record(&self, on: UserStream<'_>) -> Result<()> {
        // It is only an estimate, so threads may overwrite each other.
        let left = self.sharing.load(Ordering::Relaxed);
        self.sharing.store(left.saturating_sub(1), Ordering::Relaxed);
        self.record(on)
    }

    /// Puts an event behind the stream's uses so far, if any memory remembers them.
    pub fn record(&self, on: UserStream<'_>) -> Result<()> {
        self.find(on.key()).map_or(Ok(()), |timeline| timeline.record(on.current).map(drop))
    }
}

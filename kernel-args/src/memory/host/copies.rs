//! The copies in flight on a host buffer, and finding them from a slice of it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::driver::deferred::Progress;
use crate::driver::{Context, HostPtr, Relaxed, SharedEvent, Stream, UserStream, lock};
use crate::memory::tracking::StreamEvents;
use crate::memory::transfer::{Span, Way};
use crate::{ErrorKind, Result};

/// A buffer's size, its pinned address and its copies.
type Pinned = (usize, HostPtr, Arc<Copies>);

/// Every pinned buffer by its start. `upload` and `download` get only a slice.
static PINNED: Mutex<BTreeMap<usize, Pinned>> = Mutex::new(BTreeMap::new());

pub(crate) struct Copies {
    pub(super) context: Arc<Context>,
    pub(super) events: StreamEvents,
    /// Whether an exclusive slice of the buffer may exist, which could be written with no wait.
    lent_mutably: AtomicBool,
}

impl Copies {
    pub(super) fn new(context: &Arc<Context>) -> Arc<Self> {
        let (events, lent_mutably) = Default::default();
        Arc::new(Self { context: context.clone(), events, lent_mutably })
    }

    pub(super) fn register(self: &Arc<Self>, start: HostPtr, bytes: usize, pinned: HostPtr) {
        let _replaced = lock(&PINNED).insert(start.get().addr(), (bytes, pinned, self.clone()));
    }

    pub(super) fn unregister(start: HostPtr) {
        let _removed = lock(&PINNED).remove(&start.get().addr());
    }

    /// Those of the pinned buffer that the span's host range is in, and the span at its pinned
    /// address.
    pub fn around(span: Span) -> Option<(Arc<Self>, Span)> {
        let (at, all) = (span.host.get().addr(), lock(&PINNED));
        let (start, (bytes, pinned, copies)) = all.range(..=at).next_back()?;
        let moved = Span { host: pinned.plus(at - start), ..span };
        (at + span.bytes <= start + bytes).then(|| (copies.clone(), moved))
    }

    /// Notes which kind of slice the buffer is handing out. A shared one proves that no exclusive
    /// one is left.
    #[inline]
    pub(super) fn lend(&self, mutably: bool) {
        self.lent_mutably.store(mutably, Ordering::Relaxed);
    }

    /// Whether the host's next write will wait for a copy that is queued now.
    pub fn can_outlast_slice(&self) -> bool {
        !self.lent_mutably.load(Ordering::Relaxed)
    }

    pub(super) fn progress(&self, relaxed: &Relaxed) -> Progress {
        self.events.progress(relaxed)
    }

    /// Whether all have finished without a fault.
    pub(super) fn are_done(&self, relaxed: &Relaxed) -> bool {
        let is_done = |event: &SharedEvent| event.recorded(relaxed)?.is_done(relaxed);
        self.events.conflicts(None, true).all(|it| matches!(self.seen(it, is_done(it)), Ok(true)))
    }

    /// Remembers a fault that `event` reports, unless it is another context's.
    fn seen<T>(&self, event: &SharedEvent, result: Result<T>) -> Result<T> {
        let ours = self.context.id() == event.context();
        result.map_err(|error| if ours { self.context.latch(error) } else { error })
    }

    /// Waits for the copies that conflict with the host's reading or writing. No new ones can be
    /// queued meanwhile, since the host's access borrows the buffer.
    #[inline]
    pub(super) fn wait(&self, writes: bool) -> Result<()> {
        if self.events.conflicts(None, writes).next().is_none() {
            return Ok(());
        }
        let relaxed = &Relaxed::enter()?;
        // A query comes first, since it also works inside a host callback.
        let wait = |event: &SharedEvent| {
            let event = event.recorded(relaxed)?;
            if event.is_done(relaxed)? { Ok(()) } else { event.synchronize(relaxed) }
        };
        // A fault in one context says nothing of the copies in another, so all are waited for, and
        // a fault is the error only if there is no other.
        let errors =
            self.events.conflicts(None, writes).filter_map(|it| self.seen(it, wait(it)).err());
        errors.min_by_key(|error| error.kind() == ErrorKind::Fault).map_or(Ok(()), Err)?;
        self.events.clear(writes);
        Ok(())
    }

    /// [`wait`](Self::wait) for callers that cannot report an error. After a fault no copy runs,
    /// so the elements are stale if one was to write them.
    #[inline]
    pub(super) fn wait_or_panic(&self, writes: bool) {
        if let Err(error) = self.wait(writes) {
            let is_stale = self.events.conflicts(None, false).next().is_some();
            assert!(
                error.kind() == ErrorKind::Fault && !is_stale,
                "cannot wait for a copy of a `PinnedBuffer`: {error}"
            );
        }
    }

    fn order(&self, on: Stream<'_>, writes: bool) -> Result<()> {
        let mut conflicts = self.events.conflicts(Some(on.key()), writes);
        conflicts.try_for_each(|event| on.wait_event(event.recorded(&Relaxed::enter()?)?))
    }

    /// Queues a copy from or to the buffer, after those that it conflicts with.
    ///
    /// # Safety
    ///
    /// The host range is in the buffer, which the host touches only after a wait, and which is
    /// borrowed exclusively for a download. The device range outlives the stream's work.
    pub unsafe fn queue(&self, way: Way, on: UserStream<'_>, span: Span) -> Result<()> {
        self.order(*on, way == Way::Down)?;
        let event = self.events.begin(on.cudarc, way == Way::Down)?;
        // SAFETY: both ranges are valid. The host waits for the event before it touches or frees
        // the buffer; if the event cannot be recorded, the stream is waited for here.
        unsafe { span.queue(way, *on) }?;
        event.record(*on).inspect_err(|_| _ = on.drain())
    }

    /// Prepares for a copy that cudarc is about to queue.
    pub(super) fn for_cudarc<'a>(
        &'a self,
        stream: &'a CudaStream,
        pinned: bool,
        writes: bool,
    ) -> SyncOnDrop<'a> {
        let on = self.context.current_as(stream);
        // A replay would touch the elements at a time that nothing here could wait for.
        let guard = on.refuse_capture("cudarc's copy of a `PinnedBuffer`").and_then(|()| {
            // The driver may touch ordinary memory during the call, ahead of the stream.
            if !pinned || self.order(on, writes).is_err() {
                self.wait(writes)?;
            }
            self.events.guard(stream, None, writes)
        });
        guard.unwrap_or_else(|error| {
            assert!(error.kind() == ErrorKind::Fault, "{error}");
            SyncOnDrop::Sync(None)
        })
    }
}

//! Uses that end with an event of their own: copies of a host buffer, and work that cudarc queues.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::timeline::Timeline;
use crate::Result;
use crate::driver::deferred::Progress;
use crate::driver::{ContextId, Relaxed, SharedEvent, StreamKey};

const READING: u8 = 1;
const WRITING: u8 = 2;
/// A reader has met the pending write.
const MET: u8 = 4;

/// One event per stream. The list only grows while it is shared, as cudarc's guards borrow from it.
#[derive(Default)]
pub(crate) struct StreamEvents(OnceLock<Box<StreamEvent>>);

struct StreamEvent {
    key: StreamKey,
    /// While this lives, the key still names the same stream.
    timeline: Weak<Timeline>,
    event: SharedEvent,
    pending: AtomicU8,
    next: StreamEvents,
}

impl StreamEvent {
    fn is_surely_on(&self, key: Option<StreamKey>) -> bool {
        key == Some(self.key) && self.timeline.strong_count() > 0
    }
}

impl StreamEvents {
    fn iter(&self) -> impl Iterator<Item = &StreamEvent> {
        std::iter::successors(self.0.get(), |entry| entry.next.0.get()).map(Box::as_ref)
    }

    /// The events that a use must wait for. They include that of its own stream if the handle may
    /// once have been another's.
    pub fn conflicts(
        &self,
        key: Option<StreamKey>,
        writes: bool,
    ) -> impl Iterator<Item = &SharedEvent> {
        let conflicts = move |entry: &&StreamEvent| {
            let mask = if writes || key == Some(entry.key) { READING | WRITING } else { WRITING };
            entry.pending.load(Ordering::Acquire) & mask != 0 && !entry.is_surely_on(key)
        };
        self.iter().filter(conflicts).map(|entry| &entry.event)
    }

    pub fn is_clear(&self) -> bool {
        self.conflicts(None, true).next().is_none()
    }

    /// Forgets the conflicts of a use that has waited for them, and that nothing new can overlap.
    pub fn clear(&self, writes: bool) {
        for entry in self.iter() {
            entry.pending.fetch_and(if writes { 0 } else { READING }, Ordering::Release);
        }
    }

    /// Forgets the writes that have finished, so that data which is written once is not waited for
    /// for ever. A query is slow, so the first reader makes none. No write may be under way.
    pub fn forget_old_writes(&self, relaxed: &Relaxed) {
        for StreamEvent { pending, event, .. } in self.iter() {
            if pending.load(Ordering::Acquire) & WRITING != 0
                && pending.fetch_or(MET, Ordering::AcqRel) & MET != 0
                && matches!(
                    event.recorded(relaxed).and_then(|it| it.has_completed(relaxed)),
                    Ok(true)
                )
            {
                pending.fetch_and(READING, Ordering::Release);
            }
        }
    }

    /// Whether all are clear, and many streams have come and gone.
    pub fn is_mostly_stale(&self) -> bool {
        self.iter().nth(16).is_some() && self.is_clear()
    }

    /// Notes a use that we queue on `stream`, and returns the event to record after it.
    pub fn begin(&self, stream: &CudaStream, writes: bool) -> Result<&SharedEvent> {
        self.event_for(stream, None, writes, false)
    }

    /// Notes a use that cudarc queues, and returns the guard that records its end.
    pub fn guard<'a>(
        &'a self,
        stream: &'a CudaStream,
        timeline: Option<&Arc<Timeline>>,
        writes: bool,
    ) -> Result<SyncOnDrop<'a>> {
        self.event_for(stream, timeline, writes, true).map(SharedEvent::guard)
    }

    fn event_for(
        &self,
        stream: &CudaStream,
        timeline: Option<&Arc<Timeline>>,
        writes: bool,
        guarded: bool,
    ) -> Result<&SharedEvent> {
        let (key, mut rest) = (StreamKey::of(stream), self);
        loop {
            match rest.0.get() {
                // The default streams of all contexts have the same keys.
                Some(entry)
                    if entry.key == key
                        && entry.event.is_for_guards() == guarded
                        && entry.event.context() == ContextId::of(stream.context()) =>
                {
                    let (added, removed) = if writes { (WRITING, MET) } else { (READING, 0) };
                    entry.pending.fetch_and(!removed, Ordering::Relaxed);
                    entry.pending.fetch_or(added, Ordering::Release);
                    return Ok(&entry.event);
                }
                Some(entry) => rest = &entry.next,
                None => {
                    let event = SharedEvent::new(stream, guarded)?;
                    // If another thread gets there first, the loop goes on from its entry.
                    _ = rest.0.set(Box::new(StreamEvent {
                        key,
                        timeline: timeline.map_or_else(Weak::new, Arc::downgrade),
                        event,
                        pending: AtomicU8::new(0),
                        next: Self::default(),
                    }));
                }
            }
        }
    }

    pub fn is_only_on(&self, key: StreamKey) -> bool {
        self.conflicts(Some(key), true).next().is_none()
    }

    pub fn progress(&self, relaxed: &Relaxed) -> Progress {
        let completed = |event: &SharedEvent| event.recorded(relaxed)?.has_completed(relaxed);
        self.conflicts(None, true).map(completed).map(Progress::of).max().unwrap_or(Progress::Done)
    }
}

impl Drop for StreamEvents {
    /// Link by link, since a long list would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut entry) = self.0.take() {
            self.0 = std::mem::take(&mut entry.next.0);
        }
    }
}

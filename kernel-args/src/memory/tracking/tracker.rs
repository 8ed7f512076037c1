//! Orders the uses of device memory across streams, with events only where the stream changes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::SmallVec;

use super::stream_events::StreamEvents;
use super::stream_ref::StreamRef;
use super::uses::{Access, Uses};
use crate::driver::deferred::Progress;
use crate::driver::{Capture, Current, Event, Relaxed, Stream, StreamKey, UserStream, lock};
use crate::{Error, ErrorKind, Result};

/// Past this many streams, those that have come and gone are pruned.
const MANY_STREAMS: usize = 16;

pub(crate) struct Tracker {
    /// The key of the one stream that needs no ordering, or 0.
    sole: AtomicUsize,
    uses: Mutex<Uses<StreamRef>>,
    events: StreamEvents,
}

/// The party that has to wait.
#[derive(Clone, Copy)]
enum Waiter<'a> {
    Stream(Stream<'a>),
    /// A capture may not wait for outside events, so the host does that in its place.
    Capture(Stream<'a>, Capture),
    Host,
}

impl<'a> Waiter<'a> {
    fn on(stream: Stream<'a>, capture: Option<Capture>) -> Self {
        capture.map_or(Self::Stream(stream), |capture| Self::Capture(stream, capture))
    }
}

impl Tracker {
    /// For memory that was just allocated on `stream`.
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        let (key, known) = (StreamKey::of(stream), StreamRef::of(stream));
        Self {
            sole: AtomicUsize::new(key.0),
            uses: Mutex::new(Uses::new(key, known)),
            events: StreamEvents::default(),
        }
    }

    #[inline]
    pub fn is_sole(&self, key: StreamKey) -> bool {
        self.sole.load(Ordering::Acquire) == key.0
    }

    /// Orders `stream` after the uses that conflict with `access`, and notes the new use.
    #[inline]
    pub fn acquire(
        &self,
        on: UserStream<'_>,
        capture: Option<Capture>,
        access: Access,
    ) -> Result<()> {
        if self.is_sole(on.key()) {
            return Ok(());
        }
        self.change_stream(*on, capture, access, &|| StreamRef::of(on.cudarc))
    }

    #[inline(never)]
    fn change_stream(
        &self,
        on: Stream<'_>,
        capture: Option<Capture>,
        access: Access,
        remember: &dyn Fn() -> StreamRef,
    ) -> Result<()> {
        let (current, key, waiter) = (on.current, on.key(), Waiter::on(on, capture));
        let mut uses = lock(&self.uses);
        let waited = self.wait(current, &uses, waiter, key, access.writes);
        // The use is noted even after a failure, since cudarc's work goes ahead after a fault.
        let ordered = waited.is_ok() && matches!(waiter, Waiter::Stream(_));
        let access = if ordered { access } else { access.partial() };
        let before = uses.len();
        uses.record(key, access, remember);
        if uses.len() > before.max(MANY_STREAMS) {
            prune(current, &mut uses, key);
        }
        if access.is_exclusive() {
            self.events.clear(true);
        }
        let sole = uses.sole().filter(|_| self.events.is_clear());
        self.sole.store(sole.map_or(0, |key| key.0), Ordering::Release);
        waited
    }

    fn wait(
        &self,
        current: Current<'_>,
        uses: &Uses<StreamRef>,
        waiter: Waiter<'_>,
        key: StreamKey,
        writes: bool,
    ) -> Result<()> {
        let mut streams = uses.conflicts(key, writes).peekable();
        if streams.peek().is_none() && self.events.is_clear() {
            return Ok(());
        }
        let relaxed = &Relaxed::enter()?;
        for known in streams {
            let other = known.stream(current);
            match (other.record_unless_capturing()?, waiter) {
                (Some(event), Waiter::Stream(stream)) => stream.wait_event(&event)?,
                (Some(event), _) => event.synchronize(relaxed)?,
                (None, Waiter::Capture(stream, capture)) if other.capture()? == Some(capture) => {
                    stream.wait_stream(other)?
                }
                (None, _) => return Err(out_of_reach()),
            }
        }
        self.events.conflicts(Some(key), writes).try_for_each(|event| match waiter {
            Waiter::Stream(stream) => stream.wait_event(event),
            _ => event.synchronize(relaxed),
        })
    }

    /// [`acquire`](Self::acquire) for cudarc's traits, whose stream may be of any context and may
    /// not be one that we can remember.
    pub fn for_cudarc<'a>(
        &'a self,
        current: Current<'_>,
        stream: &'a CudaStream,
        capture: Option<Capture>,
        access: Access,
    ) -> Result<SyncOnDrop<'a>> {
        let (on, ours) = (current.stream(stream), current.is(stream.context()));
        if ours && self.is_sole(on.key()) {
            return Ok(SyncOnDrop::Sync(None));
        }
        if ours && let Some(known) = StreamRef::find(stream) {
            self.change_stream(on, capture, access, &|| known.clone())?;
            return Ok(SyncOnDrop::Sync(None));
        }
        // No stream has the key 0, so all that conflict are waited for, in any context.
        let (waiter, key) =
            if ours { (Waiter::on(on, capture), on.key()) } else { (Waiter::Host, StreamKey(0)) };
        let uses = lock(&self.uses);
        self.wait(current, &uses, waiter, key, access.writes)?;
        self.sole.store(0, Ordering::Release);
        Ok(capture
            .map_or_else(|| self.events.guard(stream, access.writes), |_| SyncOnDrop::Sync(None)))
    }

    /// Hands over the uses of memory that will get no more. Makes no driver call.
    pub fn retire(&mut self) -> LastUses {
        let streams = lock(&self.uses).take_streams().map(|known| (known, None)).collect();
        LastUses {
            sole: StreamKey(*self.sole.get_mut()),
            streams,
            events: std::mem::take(&mut self.events),
        }
    }
}

/// Keeps the list short for a buffer that short-lived streams or threads keep using.
fn prune(current: Current<'_>, uses: &mut Uses<StreamRef>, keep: StreamKey) {
    let Ok(relaxed) = Relaxed::enter() else { return };
    let mut per_thread = false;
    uses.forget(|known, wrote| {
        let fold = !wrote && known.key.is_per_thread() && known.key != keep;
        per_thread |= fold;
        fold || known.is_over(current, &relaxed)
    });
    if per_thread {
        // Waiting for the legacy stream covers them all.
        uses.record(StreamKey::LEGACY, Access { writes: false, whole: false }, || {
            StreamRef::LEGACY
        });
    }
}

#[cold]
fn out_of_reach() -> Error {
    let message = "the buffer was last used on a stream that is capturing now, so this use cannot \
                   wait for that one: use the buffer on this stream before the capture begins";
    Error::new(ErrorKind::Capture, message)
}

/// What has to finish before dropped memory can be freed.
pub(crate) struct LastUses {
    /// A free on this stream needs no waiting.
    pub sole: StreamKey,
    streams: SmallVec<[(StreamRef, Option<Event>); 2]>,
    events: StreamEvents,
}

impl LastUses {
    /// Never blocks.
    pub fn progress(&mut self, current: Current<'_>, relaxed: &Relaxed) -> Progress {
        let mut overall = self.events.progress(relaxed);
        self.streams.retain(|(known, end)| {
            let progress = match end.take().map_or_else(
                || known.stream(current).record_unless_capturing(),
                |event| Ok(Some(event)),
            ) {
                Ok(Some(event)) => {
                    // An event that fails is taken again next time.
                    let done = event.is_done(relaxed);
                    *end = done.is_ok().then_some(event);
                    Progress::of(done)
                }
                Ok(None) => Progress::Later,
                Err(error) => Progress::of(Err(error)),
            };
            overall = overall.max(progress);
            progress != Progress::Done
        });
        overall
    }
}

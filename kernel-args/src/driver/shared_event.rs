//! Events for work that cudarc queues, which only cudarc's guard can record.
//!
//! A guard records only while its stream's `CudaContext` value tracks streams, and skips that when
//! an unrelated error is parked on the value. So our guards use a *twin*: a value of our own for
//! the same context, which always tracks and where only they park errors.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};

use super::api::{Api, ContextId, call};
use super::deferred_value::Deferred;
use super::event::RawEvent;
use super::lock::lock;
use super::relaxed::Relaxed;
use super::stream::Stream;
use super::sys::Handle;
use crate::Result;

static TWINS: Mutex<Vec<(ContextId, Weak<Twin>)>> = Mutex::new(Vec::new());

struct Twin {
    /// `None` only while it drops.
    value: Option<Arc<CudaContext>>,
    /// cudarc tracks once a value has created a stream.
    stream: Option<Arc<CudaStream>>,
    original: Arc<CudaContext>,
    /// A guard has failed, and the work that it was to follow has not been waited for.
    record_lost: Mutex<bool>,
}

impl Twin {
    /// `original` is current.
    fn of(original: &Arc<CudaContext>) -> Result<Arc<Self>> {
        let (id, mut twins) = (ContextId::of(original), lock(&TWINS));
        twins.retain(|(_, twin)| twin.strong_count() > 0);
        if let Some(twin) = twins.iter().find(|it| it.0 == id).and_then(|it| it.1.upgrade()) {
            return Ok(twin);
        }
        // SAFETY: `original` keeps the context alive, and the twin never destroys it: see `drop`.
        // cudarc would if it could not make the context current, which it is already.
        let value = unsafe {
            CudaContext::from_raw_context(
                original.ordinal(),
                original.cu_device(),
                original.cu_ctx(),
            )
        }?;
        let (original, record_lost) = (original.clone(), Mutex::default());
        let mut twin = Self { value: Some(value.clone()), stream: None, original, record_lost };
        // SAFETY: the twin has no slices. With tracking on, a first stream synchronises the
        // context.
        unsafe { value.disable_event_tracking() };
        let stream = value.new_stream();
        // SAFETY: as above.
        unsafe { value.enable_event_tracking() };
        drop(value);
        twin.stream = Some(stream?);
        let twin = Arc::new(twin);
        twins.push((id, Arc::downgrade(&twin)));
        Ok(twin)
    }

    fn value(&self) -> &Arc<CudaContext> {
        self.value.as_ref().expect("taken only when dropped")
    }
}

impl Drop for Twin {
    /// Dropping the value would destroy the context. It owns no memory, so it is forgotten.
    fn drop(&mut self) {
        self.stream = None;
        match self.value.take().map(Arc::try_unwrap) {
            // Someone has cloned it out of a guard, and may go on using the context.
            Some(Err(shared)) => mem::forget((shared, self.original.clone())),
            value => mem::forget(value),
        }
    }
}

/// An event for the work on one stream, of any context.
pub(crate) struct SharedEvent {
    raw: RawEvent,
    parts: Deferred<(CudaEvent, Option<ForGuards>)>,
}

struct ForGuards {
    /// The twin's name for the user's stream, which does not keep that alive.
    stream: Arc<CudaStream>,
    twin: Arc<Twin>,
}

impl SharedEvent {
    /// An event that we [record](Self::record), or else one for a [guard](Self::guard). Leaves the
    /// stream's context current.
    pub fn new(stream: &CudaStream, for_guards: bool) -> Result<Self> {
        let (id, _relaxed) = (ContextId::of(stream.context()), Relaxed::enter()?);
        Api::get()?.bind(id)?;
        let parts = if for_guards {
            let twin = Twin::of(stream.context())?;
            // The failure may be a guard's, which this call has just taken.
            let event =
                twin.value().new_event(None).inspect_err(|_| *lock(&twin.record_lost) = true)?;
            // SAFETY: it is used only in guards, which borrow a live stream with this handle.
            let stream = unsafe { twin.value().wrap_borrowed_stream(stream.cu_stream()) };
            (event, Some(ForGuards { stream, twin }))
        } else {
            (stream.context().new_event(None)?, None)
        };
        Ok(Self { raw: RawEvent::of(&parts.0), parts: Deferred::new(id, parts) })
    }

    pub fn context(&self) -> ContextId {
        ContextId::of(self.parts.0.context())
    }

    pub fn is_for_guards(&self) -> bool {
        self.parts.1.is_some()
    }

    pub fn record(&self, stream: Stream<'_>) -> Result<()> {
        self.raw.record(stream)
    }

    /// Records the event when it drops. The stream that it was made for is borrowed until then.
    pub fn guard(&self) -> SyncOnDrop<'_> {
        let (event, for_guards) = &*self.parts;
        SyncOnDrop::Record(for_guards.as_ref().map(|it| (event, &*it.stream)))
    }

    /// The event, to wait for. If a guard could not record it, this waits for the whole context.
    pub fn recorded(&self, _: &Relaxed) -> Result<&RawEvent> {
        let Some(ForGuards { twin, .. }) = &self.parts.1 else { return Ok(&self.raw) };
        let mut lost = lock(&twin.record_lost);
        *lost |= twin.value().check_err().is_err();
        if *lost {
            let (api, mut previous) = (Api::get()?, Handle::default());
            // SAFETY: the out-pointer is valid, the twin keeps its context alive, and the one that
            // was current is put back.
            unsafe {
                call!(api, cuCtxGetCurrent(&mut previous))?;
                let waited = api.bind(self.context()).and_then(|()| call!(api, cuCtxSynchronize()));
                call!(api, cuCtxSetCurrent(previous)).and(waited)?;
            }
            *lost = false;
        }
        Ok(&self.raw)
    }
}

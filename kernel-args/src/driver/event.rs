//! Events: pooled ones of our own, and cudarc's for where its guards must do the recording.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use super::api::{Api, ContextId, call};
use super::context::{Context, Current};
use super::deferred::Deferred;
use super::lock::lock;
use super::relaxed::Relaxed;
use super::stream::Stream;
use super::sys::Handle;
use crate::Result;

/// What both kinds of event have in common.
pub(crate) struct RawEvent(Handle);

impl RawEvent {
    pub fn record(&self, stream: Stream<'_>) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(stream, cuEventRecord(self.0, stream.handle)) }
    }

    pub fn is_done(&self, _: &Relaxed) -> Result<bool> {
        let api = Api::get()?;
        // SAFETY: the event is alive.
        unsafe { api.query(api.cuEventQuery, self.0) }
    }

    pub fn synchronize(&self, _: &Relaxed) -> Result<()> {
        let api = Api::get()?;
        // SAFETY: the event is alive.
        unsafe { call!(api, cuEventSynchronize(self.0)) }
    }
}

/// An event that goes back to its context's spares when dropped.
pub(crate) struct Event {
    context: Arc<Context>,
    raw: RawEvent,
}

impl Event {
    pub fn new(current: Current<'_>) -> Result<Self> {
        const DISABLE_TIMING: u32 = 2;
        let spare = lock(&current.spare_events).pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            // SAFETY: the out-pointer is valid.
            unsafe { call!(current, cuEventCreate(&mut handle, DISABLE_TIMING)) }?;
        }
        Ok(Self { context: current.context().clone(), raw: RawEvent(handle) })
    }

    pub fn is_done(&self, relaxed: &Relaxed) -> Result<bool> {
        self.raw.is_done(relaxed).map_err(|error| self.context.latch(error))
    }

    pub fn synchronize(&self, relaxed: &Relaxed) -> Result<()> {
        self.raw.synchronize(relaxed).map_err(|error| self.context.latch(error))
    }
}

impl std::ops::Deref for Event {
    type Target = RawEvent;

    fn deref(&self) -> &RawEvent {
        &self.raw
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        lock(&self.context.spare_events).push(self.raw.0);
    }
}

/// An event of any context, which cudarc can record too.
pub(crate) struct SharedEvent(Deferred<CudaEvent>, RawEvent);

impl SharedEvent {
    pub fn new(stream: &CudaStream) -> Result<Self> {
        let event = stream.context().new_event(None)?;
        let raw = RawEvent(Handle(event.cu_event() as usize));
        Ok(Self(Deferred::new(ContextId::of(stream.context()), event), raw))
    }

    pub fn for_cudarc(&self) -> &CudaEvent {
        &self.0
    }

    pub fn context(&self) -> &CudaContext {
        self.0.context()
    }
}

impl std::ops::Deref for SharedEvent {
    type Target = RawEvent;

    fn deref(&self) -> &RawEvent {
        &self.1
    }
}

impl Stream<'_> {
    /// An event that completes when the work queued so far has.
    pub fn record_event(self) -> Result<Event> {
        let event = Event::new(self.current)?;
        event.record(self).map(|()| event)
    }

    /// Makes later work wait for `event`.
    pub fn wait_event(self, event: &RawEvent) -> Result<()> {
        self.drain_at_thread_exit();
        // SAFETY: the event and the stream are alive.
        unsafe { call!(self, cuStreamWaitEvent(self.handle, event.0, 0)) }
    }

    /// Makes later work wait for the work queued so far on `other`.
    pub fn wait_stream(self, other: Stream<'_>) -> Result<()> {
        self.wait_event(&*other.record_event()?)
    }
}

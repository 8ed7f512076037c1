//! Events, and the waits for them.

use std::sync::Arc;

use cudarc::driver::CudaEvent;

use super::api::{Api, call};
use super::context::{Context, Current};
use super::lock::lock;
use super::relaxed::Relaxed;
use super::release::Release;
use super::status;
use super::stream::Stream;
use super::sys::Handle;
use crate::Result;

/// The handle of an event, whose owner keeps it alive.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct RawEvent(Handle);

impl RawEvent {
    /// The result is used only while `event` lives.
    pub fn of(event: &CudaEvent) -> Self {
        Self(Handle(event.cu_event() as usize))
    }

    pub fn record(&self, stream: Stream<'_>) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(stream, cuEventRecord(self.0, stream.handle)) }
    }

    pub fn is_done(&self, _: &Relaxed) -> Result<bool> {
        let api = Api::get()?;
        let entry = api.cuEventQuery;
        let query = entry.function.ok_or_else(|| status::missing(entry.name, entry.since))?;
        // SAFETY: the event is alive.
        match unsafe { query(self.0) } {
            0 => Ok(true),
            status::NOT_READY => Ok(false),
            code => Err(api.failure(entry.name, code)),
        }
    }

    /// [`is_done`](Self::is_done) for an answer that memory is freed or handed on by. A query is
    /// enough for that, but compute-sanitizer's race check knows only waits, so one follows.
    pub fn has_completed(&self, relaxed: &Relaxed) -> Result<bool> {
        Ok(self.is_done(relaxed)? && self.synchronize(relaxed).map(|()| true)?)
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

    pub fn has_completed(&self, relaxed: &Relaxed) -> Result<bool> {
        self.raw.has_completed(relaxed).map_err(|error| self.context.latch(error))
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

/// The time at which a stream came to some point.
pub(crate) struct Timestamp(RawEvent, Release);

impl Timestamp {
    pub fn record(on: Stream<'_>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(on, cuEventCreate(&mut handle, 0)) }?;
        // SAFETY: only this value knew the handle.
        let destroy = move |on: Current<'_>| unsafe { call!(on, cuEventDestroy_v2(handle)) };
        let this = Self(RawEvent(handle), Release::new(on.current, destroy));
        this.0.record(on).map(|()| this)
    }

    /// The milliseconds since an earlier point of its stream. `None` until it is reached.
    pub fn since(&self, start: &Self, relaxed: &Relaxed) -> Result<Option<f32>> {
        let mut time = 0.0;
        if !self.0.is_done(relaxed)? {
            return Ok(None);
        }
        // SAFETY: the events are alive, and the out-pointer is valid.
        unsafe { call!(self.1.context, cuEventElapsedTime(&mut time, start.0.0, self.0.0)) }?;
        Ok(Some(time))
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

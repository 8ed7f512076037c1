//! Events: pooled ones of our own, and cudarc's for where its guards must do the recording.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaEvent, CudaStream};

use super::api::{Api, Handle, call};
use super::janitor::Owner;
use super::{Deferred, Device, Stream, lock};
use crate::Result;

const DISABLE_TIMING: u32 = 2;

/// An event that goes back to its device's spares when dropped.
pub(crate) struct Event {
    device: Arc<Device>,
    handle: Handle,
}

impl Event {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let spare = lock(&device.spare_events).pop();
        let mut handle = spare.unwrap_or_default();
        if spare.is_none() {
            // SAFETY: the out-pointer is valid.
            unsafe { call!(device, cuEventCreate(&mut handle, DISABLE_TIMING)) }?;
        }
        Ok(Self { device: device.clone(), handle })
    }

    pub fn record(&self, stream: Stream<'_>) -> Result<()> {
        record(self.handle, stream)
    }

    /// Makes later work on `stream` wait for this event.
    pub fn block(&self, stream: Stream<'_>) -> Result<()> {
        block(self.handle, stream)
    }

    pub fn is_done(&self) -> Result<bool> {
        is_done(self.handle).map_err(|error| self.device.latch(error))
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(self.device, cuEventSynchronize(self.handle)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        lock(&self.device.spare_events).push(self.handle);
    }
}

/// An event of any context, which cudarc can record too.
pub(crate) struct SharedEvent(Deferred<CudaEvent>);

impl SharedEvent {
    pub fn new(stream: &CudaStream) -> Result<Self> {
        let context = stream.context();
        Ok(Self(Deferred::new(Owner::of(context), context.new_event(None)?)))
    }

    pub fn for_cudarc(&self) -> &CudaEvent {
        &self.0
    }

    pub fn context(&self) -> &CudaContext {
        self.0.context()
    }

    fn handle(&self) -> Handle {
        Handle(self.0.cu_event() as usize)
    }

    pub fn record(&self, stream: Stream<'_>) -> Result<()> {
        record(self.handle(), stream)
    }

    /// Makes later work on `stream` wait for this event.
    pub fn block(&self, stream: Stream<'_>) -> Result<()> {
        block(self.handle(), stream)
    }

    pub fn is_done(&self) -> Result<bool> {
        is_done(self.handle())
    }

    pub fn synchronize(&self) -> Result<()> {
        let api = Api::get()?;
        // SAFETY: the event is alive.
        unsafe { call!(api, cuEventSynchronize(self.handle())) }
    }
}

fn record(event: Handle, stream: Stream<'_>) -> Result<()> {
    // SAFETY: the callers own the event, and the stream is alive.
    unsafe { call!(stream, cuEventRecord(event, stream.handle)) }
}

fn block(event: Handle, stream: Stream<'_>) -> Result<()> {
    stream.drain_at_thread_exit();
    // SAFETY: the callers own the event, and the stream is alive.
    unsafe { call!(stream, cuStreamWaitEvent(stream.handle, event, 0)) }
}

fn is_done(event: Handle) -> Result<bool> {
    let api = Api::get()?;
    // SAFETY: the callers own the event.
    unsafe { api.query(api.cuEventQuery, event) }
}

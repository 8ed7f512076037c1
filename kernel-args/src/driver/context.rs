//! A context, and whether a kernel has ruined it.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaStream};

use super::api::{Api, ContextId, call};
use super::deferred::{Progress, RELEASES};
use super::deferred_value::Deferred;
use super::limits::Limits;
use super::lock::lock;
use super::sys::Handle;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Context {
    api: &'static Api,
    id: ContextId,
    cudarc: Deferred<Arc<CudaContext>>,
    /// The status of the first fault seen, or 0.
    fault: AtomicU32,
    pub(super) spare_events: Mutex<Vec<Handle>>,
    /// A bit for each attribute of a kernel node that the driver has refused to tell.
    pub(super) refused_attributes: AtomicU32,
    /// A reset of the device keeps the handle, and changes this. Known from CUDA 12.0.
    serial: Option<u64>,
    pub limits: Limits,
}

/// A context that was made current on this thread, and had not faulted then.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a>(&'a Arc<Context>, PhantomData<*const ()>);

impl<'a> Current<'a> {
    #[inline]
    pub(super) fn assume(context: &'a Arc<Context>) -> Self {
        Self(context, PhantomData)
    }

    #[inline]
    pub fn context(self) -> &'a Arc<Context> {
        self.0
    }
}

impl Deref for Current<'_> {
    type Target = Context;

    #[inline]
    fn deref(&self) -> &Context {
        self.0
    }
}

impl Context {
    /// The primary context of a device.
    pub fn primary(ordinal: usize) -> Result<Arc<CudaContext>> {
        // cudarc panics where this returns an error.
        let (api, mut count) = (Api::get()?, 0);
        // SAFETY: the out-pointer is valid.
        unsafe { call!(api, cuDeviceGetCount(&mut count)) }?;
        if ordinal >= count as usize {
            let message = format!("there is no CUDA device {ordinal}: the driver reports {count}");
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        Ok(CudaContext::new(ordinal)?)
    }

    pub fn new(cudarc: &Arc<CudaContext>) -> Result<Arc<Self>> {
        let (api, id) = (Api::get()?, ContextId::of(cudarc));
        RELEASES.start()?;
        Ok(Arc::new(Self {
            api,
            id,
            limits: Limits::read(api, cudarc.cu_device())?,
            cudarc: Deferred::new(id, cudarc.clone()),
            fault: AtomicU32::new(0),
            spare_events: Mutex::default(),
            refused_attributes: AtomicU32::new(0),
            serial: serial_of(api, id)?,
        }))
    }

    pub fn cudarc(&self) -> &Arc<CudaContext> {
        &self.cudarc
    }

    pub fn id(&self) -> ContextId {
        self.id
    }

    #[inline]
    pub fn is(&self, other: &CudaContext) -> bool {
        self.id == ContextId::of(other)
    }

    /// Refuses `what` unless it belongs to this context.
    #[inline]
    pub fn require(&self, other: &CudaContext, what: &str) -> Result<()> {
        if self.is(other) { Ok(()) } else { Err(self.wrong_context(other, what)) }
    }

    #[cold]
    fn wrong_context(&self, other: &CudaContext, what: &str) -> Error {
        let name = |c: &CudaContext| format!("context {:p} on device {}", c.cu_ctx(), c.ordinal());
        let message = format!("{what} belongs to {}, not to {}", name(other), name(&self.cudarc));
        Error::new(ErrorKind::WrongContext, message)
    }

    /// Reports an earlier fault, or else makes the context current. Every operation starts here.
    #[inline(always)]
    pub fn enter(self: &Arc<Self>) -> Result<Current<'_>> {
        self.earlier_fault()?;
        self.api.bind(self.id).map_err(|error| self.latch(error))?;
        Ok(Current::assume(self))
    }

    /// Reports an earlier fault, and calls nothing.
    #[inline(always)]
    pub fn earlier_fault(&self) -> Result<()> {
        match self.fault.load(Ordering::Relaxed) {
            0 => Ok(()),
            code => Err(self.api.failure("", code)),
        }
    }

    /// Whether a reset of the device has taken all its handles with it.
    pub(super) fn was_reset(&self) -> bool {
        was_reset(self.api, self.id, self.serial)
    }

    /// Makes another context current, for a call that cudarc is about to make in it.
    pub fn leave_for(&self, other: &CudaContext) -> Result<()> {
        self.api.bind(ContextId::of(other))
    }

    /// Takes the error that cudarc parks on a stream's context when one of its waits fails.
    #[inline]
    pub fn parked_error(&self, stream: &CudaStream) -> Result<()> {
        stream.context().check_err().map_err(|error| self.latch(error.into()))
    }

    /// `id` is a `CUdevice_attribute`.
    pub(super) fn device_attribute(&self, id: c_int) -> Result<usize> {
        self.api.device_attribute(self.cudarc.cu_device(), id).map_err(|error| self.latch(error))
    }

    /// The driver's name for a status, and its meaning.
    pub fn describe(&self, code: u32) -> String {
        self.api.describe(code)
    }

    /// Remembers `error` if it is a fault.
    #[cold]
    pub fn latch(&self, error: Error) -> Error {
        if let (ErrorKind::Fault, Some(code)) = (error.kind(), error.driver_code()) {
            self.fault.store(code, Ordering::Relaxed);
        }
        error
    }

    #[inline]
    pub(super) fn api(&self) -> &'static Api {
        self.api
    }

    #[cold]
    pub(super) fn failure(&self, call: &str, code: u32) -> Error {
        self.latch(self.api.failure(call, code))
    }
}

fn serial_of(api: &Api, ContextId(context): ContextId) -> Result<Option<u64>> {
    let mut serial = 0;
    // SAFETY: whoever holds an id keeps the handle valid, also through a reset.
    let ask = |_| unsafe { call!(api, cuCtxGetId(context, &mut serial)) }.map(|()| serial);
    api.cuCtxGetId.function.map(ask).transpose()
}

fn was_reset(api: &Api, context: ContextId, serial: Option<u64>) -> bool {
    const IS_DESTROYED: u32 = 709;
    serial_of(api, context)
        .map_or_else(|it| it.driver_code() == Some(IS_DESTROYED), |it| it != serial)
}

/// Makes a context current. cudarc's own call does nothing while an error is parked on it.
pub(crate) fn make_current(context: &CudaContext) -> Result<()> {
    Api::get()?.bind(ContextId::of(context))
}

impl Drop for Context {
    fn drop(&mut self) {
        let events = std::mem::take(&mut *lock(&self.spare_events));
        let (api, id, serial, cudarc) = (self.api, self.id, self.serial, self.cudarc.clone());
        RELEASES.post(self.id, move |_, _| {
            let _alive = &cudarc;
            if !was_reset(api, id, serial) && api.bind(id).is_ok() {
                for &event in &events {
                    // SAFETY: the job runs once, and no `Event` is left: each holds its context.
                    _ = unsafe { call!(api, cuEventDestroy_v2(event)) };
                }
            }
            Progress::Done
        });
    }
}

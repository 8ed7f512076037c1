//! A context, what its device can do, and whether a kernel has ruined it.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaStream};

use super::api::{Api, Handle, call};
use super::deferred::Deferred;
use super::janitor::{self, Owner, Progress};
use super::stream::Stream;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Device {
    api: &'static Api,
    pub(super) handle: Handle,
    context: Deferred<Arc<CudaContext>>,
    /// The status of the first fault seen, or 0.
    fault: AtomicU32,
    pub(super) spare_events: Mutex<Vec<Handle>>,
    pub limits: Limits,
}

/// What the device and the driver offer.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Limits {
    /// 90 for compute capability 9.0.
    pub sm: u32,
    /// 12040 for CUDA 12.4.
    pub driver_version: u32,
    pub memory: usize,
    pub multiprocessors: usize,
    pub grid: [usize; 3],
    pub block: [usize; 3],
    /// Static and dynamic together, after opting in.
    pub shared_memory: usize,
    pub cooperative_launch: bool,
    pub memory_pools: bool,
    pub host_page_tables: bool,
}

impl Device {
    /// The primary context of a device.
    pub fn primary_context(ordinal: usize) -> Result<Arc<CudaContext>> {
        // cudarc panics where this returns an error.
        let api = Api::get()?;
        let mut count = 0;
        // SAFETY: the out-pointer is valid.
        unsafe { call!(api, cuDeviceGetCount(&mut count)) }?;
        if ordinal >= count as usize {
            let message = format!("there is no CUDA device {ordinal}: the driver reports {count}");
            return Err(Error::new(ErrorKind::NoDriver, message));
        }
        Ok(CudaContext::new(ordinal)?)
    }

    pub fn new(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        let api = Api::get()?;
        janitor::RELEASES.start()?;
        Ok(Arc::new(Self {
            api,
            handle: handle_of(context),
            limits: Limits::read(api, context.cu_device())?,
            context: Deferred::new(Owner::of(context), context.clone()),
            fault: AtomicU32::new(0),
            spare_events: Mutex::default(),
        }))
    }

    pub fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    pub fn owner(&self) -> Owner {
        Owner::of(&self.context)
    }

    #[inline]
    pub fn owns(&self, context: &CudaContext) -> bool {
        self.handle == handle_of(context)
    }

    /// Refuses `what` unless it belongs to this context.
    #[inline]
    pub fn require(&self, context: &CudaContext, what: &str) -> Result<()> {
        if self.owns(context) { Ok(()) } else { Err(self.wrong_context(context, what)) }
    }

    #[cold]
    fn wrong_context(&self, context: &CudaContext, what: &str) -> Error {
        let name = |c: &CudaContext| format!("context {:p} on device {}", c.cu_ctx(), c.ordinal());
        let (actual, required) = (name(context), name(&self.context));
        Error::new(
            ErrorKind::WrongContext,
            format!("{what} belongs to {actual}, not to {required}"),
        )
    }

    /// Reports an earlier fault, or else makes the context current. Every operation starts here.
    #[inline(always)]
    pub fn enter(&self) -> Result<()> {
        match self.fault.load(Ordering::Relaxed) {
            0 => self.api.bind(self.handle).map_err(|error| self.latch(error)),
            code => Err(self.api.failure("", code)),
        }
    }

    /// Enters the context to work on one of its streams.
    #[inline(always)]
    pub fn enter_stream<'a>(self: &'a Arc<Self>, stream: &'a CudaStream) -> Result<Stream<'a>> {
        self.require(stream.context(), "the stream")?;
        self.enter()?;
        Ok(Stream::new(self, stream))
    }

    /// Makes another context current, for a call that cudarc is about to make in it.
    pub fn leave_for(&self, context: &CudaContext) -> Result<()> {
        self.api.bind(handle_of(context))
    }

    /// Takes the error that cudarc parks on a stream's context when one of its waits fails.
    #[inline]
    pub fn parked_error(&self, stream: &CudaStream) -> Result<()> {
        stream.context().check_err().map_err(|error| self.latch(error.into()))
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

impl Drop for Device {
    fn drop(&mut self) {
        let events = std::mem::take(&mut *super::lock(&self.spare_events));
        let (api, context) = (self.api, self.context.clone());
        janitor::RELEASES.post(self.owner(), move |_| {
            if api.bind(handle_of(&context)).is_ok() {
                for &event in &events {
                    // SAFETY: the job runs once, and no `Event` is left: each holds its device.
                    _ = unsafe { call!(api, cuEventDestroy_v2(event)) };
                }
            }
            Progress::Done
        });
    }
}

#[inline]
pub(super) fn handle_of(context: &CudaContext) -> Handle {
    Handle(context.cu_ctx() as usize)
}

impl Limits {
    fn read(api: &Api, device: c_int) -> Result<Self> {
        let attribute = |id: c_int| {
            let mut value = 0;
            // SAFETY: the out-pointer is valid.
            unsafe { call!(api, cuDeviceGetAttribute(&mut value, id, device)) }
                .map(|()| value as usize)
        };
        let (mut version, mut memory) = (0, 0);
        // SAFETY: the out-pointers are valid.
        unsafe {
            call!(api, cuDriverGetVersion(&mut version))?;
            call!(api, cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let pool_calls = api.cuMemPoolCreate.function.is_some()
            && api.cuMemAllocFromPoolAsync.function.is_some()
            && api.cuMemFreeAsync.function.is_some();
        // The numbers are those of `CUdevice_attribute`.
        Ok(Self {
            sm: (attribute(75)? * 10 + attribute(76)?) as u32,
            driver_version: version as u32,
            memory,
            multiprocessors: attribute(16)?,
            block: [attribute(2)?, attribute(3)?, attribute(4)?],
            grid: [attribute(5)?, attribute(6)?, attribute(7)?],
            shared_memory: attribute(97)?.max(attribute(8)?),
            cooperative_launch: attribute(95)? != 0,
            memory_pools: pool_calls && attribute(115)? != 0,
            host_page_tables: attribute(100)? != 0,
        })
    }
}

//! Modules, their functions, and what the driver knows about those.

use std::any::Any;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaFunction;

use super::api::call;
use super::context::{Context, Current};
use super::deferred::Deferred;
use super::lock::lock;
use super::relaxed::Relaxed;
use super::release::Release;
use super::status;
use super::sys::Handle;
use crate::{Error, ErrorKind, Result};

// From `CUfunction_attribute`.
const MAX_THREADS: c_int = 0;
const STATIC_SHARED: c_int = 1;
const MAX_DYNAMIC_SHARED: c_int = 8;
const CLUSTER_MUST_BE_SET: c_int = 10;
const REQUIRED_CLUSTER: [c_int; 3] = [11, 12, 13];

pub(crate) struct LoadedModule {
    handle: Handle,
    release: Release,
}

impl LoadedModule {
    /// # Safety
    ///
    /// `image` is whole: the driver takes no length, and trusts the tables inside.
    pub unsafe fn new(current: Current<'_>, _: &Relaxed, image: Vec<u64>) -> Result<Arc<Self>> {
        let mut handle = Handle::default();
        // SAFETY: the image is whole, and the out-pointer is valid.
        unsafe { call!(current, cuModuleLoadData(&mut handle, image.as_ptr().cast())) }?;
        let unload = move |current: Current<'_>| {
            // Lazy loading may read the image at any time until now.
            let _image = image;
            // SAFETY: every function held the module, and the driver waits for running kernels.
            unsafe { call!(current, cuModuleUnload(handle)) }
        };
        Ok(Arc::new(Self { handle, release: Release::new(current, unload) }))
    }

    pub fn function(self: &Arc<Self>, relaxed: &Relaxed, symbol: &str) -> Result<Function> {
        let current = self.release.context.enter()?;
        let symbol = CString::new(symbol).map_err(|_| {
            Error::new(ErrorKind::UnknownKernel, "a kernel's name cannot hold a NUL")
        })?;
        let mut handle = Handle::default();
        // SAFETY: the module is alive and both pointers are valid.
        unsafe { call!(current, cuModuleGetFunction(&mut handle, self.handle, symbol.as_ptr())) }?;
        Function::load(current, relaxed, handle, self.clone())
    }
}

/// A kernel that is ready to launch, and keeps its module loaded.
pub(crate) struct Function {
    pub context: Arc<Context>,
    pub(super) handle: Handle,
    _module: Arc<dyn Any + Send + Sync>,
}

/// What a kernel demands of its launches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FunctionLimits {
    pub threads: usize,
    pub static_shared_memory: usize,
    /// What it may use without opting in to more.
    pub dynamic_shared_memory: usize,
    pub required_cluster: Option<[usize; 3]>,
    pub needs_cluster: bool,
}

impl Function {
    pub fn adopt(
        context: &Arc<Context>,
        relaxed: &Relaxed,
        function: &CudaFunction,
    ) -> Result<Self> {
        // cudarc does not tell a function's context, but makes it current to ask about it.
        let (current, mut own) = (context.enter()?, Handle::default());
        function.max_threads_per_block().map_err(|error| context.latch(error.into()))?;
        // SAFETY: the out-pointer is valid.
        unsafe { call!(context, cuCtxGetCurrent(&mut own)) }?;
        if own != context.id().0 {
            let (actual, required) = (own.0, context.id().0.0);
            let message = format!(
                "the function belongs to context {actual:#x}, not to context {required:#x}"
            );
            return context.enter().and(Err(Error::new(ErrorKind::WrongContext, message)));
        }
        let module = Arc::new(Deferred::new(current.id(), function.clone()));
        Self::load(current, relaxed, Handle(function.cu_function() as usize), module)
    }

    /// A lazy load may synchronise the context, so it must not be left to the first launch.
    fn load(
        current: Current<'_>,
        _: &Relaxed,
        handle: Handle,
        module: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        if current.api().cuFuncLoad.function.is_some() {
            // SAFETY: the function is alive.
            unsafe { call!(current, cuFuncLoad(handle)) }?;
        }
        Ok(Self { context: current.context().clone(), handle, _module: module })
    }

    /// Equal for two handles of one kernel.
    #[inline]
    pub fn id(&self) -> usize {
        self.handle.0
    }

    /// The symbol, if the driver is new enough to tell.
    pub fn symbol(&self) -> Result<Option<String>> {
        if self.context.api().cuFuncGetName.function.is_none() {
            return Ok(None);
        }
        let mut name = std::ptr::null();
        // SAFETY: on success the driver stores a NUL-ended string that lives with the module.
        unsafe {
            call!(self.context, cuFuncGetName(&mut name, self.handle))?;
            Ok(Some(CStr::from_ptr(name).to_string_lossy().into_owned()))
        }
    }

    /// The offset and size of each parameter, if the driver is new enough to tell. Asking past
    /// the last shows as an error in compute-sanitizer, so give the `count` if it is known.
    pub fn params(&self, count: Option<usize>) -> Result<Option<Vec<(usize, usize)>>> {
        if self.context.api().cuFuncGetParamInfo.function.is_none() {
            return Ok(None);
        }
        let mut params = Vec::new();
        while Some(params.len()) != count {
            let (index, mut offset, mut size) = (params.len(), 0, 0);
            // SAFETY: the function is alive and the out-pointers are valid.
            match unsafe {
                call!(self.context, cuFuncGetParamInfo(self.handle, index, &mut offset, &mut size))
            } {
                Ok(()) => params.push((offset, size)),
                // The only way to count them before CUDA 13.2.
                Err(end) if end.driver_code() == Some(status::INVALID_VALUE) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Some(params))
    }

    fn attribute(&self, id: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function is alive and the out-pointer is valid.
        unsafe { call!(self.context, cuFuncGetAttribute(&mut value, id, self.handle)) }?;
        Ok(value as usize)
    }

    pub fn limits(&self) -> Result<FunctionLimits> {
        let mut limits = FunctionLimits {
            threads: self.attribute(MAX_THREADS)?,
            static_shared_memory: self.attribute(STATIC_SHARED)?,
            dynamic_shared_memory: self.attribute(MAX_DYNAMIC_SHARED)?,
            ..FunctionLimits::default()
        };
        if self.context.limits.has_clusters() {
            let [x, y, z] = REQUIRED_CLUSTER.map(|id| self.attribute(id));
            limits.required_cluster = Some([x?, y?, z?]).filter(|sides| !sides.contains(&0));
            limits.needs_cluster = self.attribute(CLUSTER_MUST_BE_SET)? != 0;
        }
        Ok(limits)
    }

    /// Lets launches use at least `bytes` of dynamic shared memory.
    pub fn allow_shared_memory(&self, _: &Relaxed, bytes: usize) -> Result<()> {
        // The setting belongs to the kernel, which several handles may share: only ever raise it.
        static RAISING: Mutex<()> = Mutex::new(());
        let (current, _raising) = (self.context.enter()?, lock(&RAISING));
        if self.attribute(MAX_DYNAMIC_SHARED)? >= bytes {
            return Ok(());
        }
        // SAFETY: the function is alive.
        unsafe { call!(current, cuFuncSetAttribute(self.handle, MAX_DYNAMIC_SHARED, bytes as _)) }
    }

    /// How many blocks can run at the same time, on the whole device.
    pub fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        let (current, mut blocks) = (self.context.enter()?, 0);
        // SAFETY: the function is alive and the out-pointer is valid.
        unsafe {
            call! { current, cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks, self.handle, threads as c_int, shared_memory
            ) }
        }?;
        Ok(blocks as usize * current.limits.multiprocessors)
    }

    pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
        let (mut blocks, mut threads, no_callback, no_limit) = (0, 0, Handle::default(), 0);
        let current = self.context.enter()?;
        // SAFETY: the function is alive and the out-pointers are valid.
        unsafe {
            call! { current, cuOccupancyMaxPotentialBlockSize(
                &mut blocks, &mut threads, self.handle, no_callback, shared_memory, no_limit
            ) }
        }?;
        Ok(threads as usize)
    }
}

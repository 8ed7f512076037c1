//! Modules, their functions, and what the driver knows about those.

use std::any::Any;
use std::ffi::{CStr, CString, c_int};
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaFunction;

use super::api::{Handle, call};
use super::deferred::Release;
use super::{Deferred, Device, lock, status};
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
    pub unsafe fn new(device: &Arc<Device>, image: Vec<u64>) -> Result<Arc<Self>> {
        let mut handle = Handle::default();
        // SAFETY: the caller vouches for the image.
        unsafe { call!(device, cuModuleLoadData(&mut handle, image.as_ptr().cast())) }?;
        let unload = move |device: &Device| {
            // Lazy loading may read the image at any time until now.
            let _image = image;
            // SAFETY: every function held the module, and the driver waits for running kernels.
            unsafe { call!(device, cuModuleUnload(handle)) }
        };
        Ok(Arc::new(Self { handle, release: Release::new(device, unload) }))
    }

    pub fn function(self: &Arc<Self>, symbol: &str) -> Result<Function> {
        let device = &self.release.device;
        let symbol = CString::new(symbol).map_err(|_| {
            Error::new(ErrorKind::UnknownKernel, "a kernel's name cannot hold a NUL")
        })?;
        let mut handle = Handle::default();
        // SAFETY: the module is alive and both pointers are valid.
        unsafe { call!(device, cuModuleGetFunction(&mut handle, self.handle, symbol.as_ptr())) }?;
        Function::load(device, handle, self.clone())
    }
}

/// A kernel that is ready to launch, and keeps its module loaded.
pub(crate) struct Function {
    pub device: Arc<Device>,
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
    pub fn adopt(device: &Arc<Device>, function: &CudaFunction) -> Result<Self> {
        let module = Arc::new(Deferred::new(device.owner(), function.clone()));
        Self::load(device, Handle(function.cu_function() as usize), module)
    }

    /// A lazy load may synchronise the context, so it must not be left to the first launch.
    fn load(
        device: &Arc<Device>,
        handle: Handle,
        module: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        if device.api().cuFuncLoad.function.is_some() {
            // SAFETY: the function is alive.
            unsafe { call!(device, cuFuncLoad(handle)) }?;
        }
        Ok(Self { device: device.clone(), handle, _module: module })
    }

    /// Equal for two handles of one kernel.
    #[inline]
    pub fn id(&self) -> usize {
        self.handle.0
    }

    /// The symbol, if the driver is new enough to tell.
    pub fn symbol(&self) -> Result<Option<String>> {
        if self.device.api().cuFuncGetName.function.is_none() {
            return Ok(None);
        }
        let mut name = std::ptr::null();
        // SAFETY: on success the driver stores a NUL-ended string that lives with the module.
        unsafe {
            call!(self.device, cuFuncGetName(&mut name, self.handle))?;
            Ok(Some(CStr::from_ptr(name).to_string_lossy().into_owned()))
        }
    }

    /// The offset and size of each parameter, if the driver is new enough to tell.
    pub fn params(&self) -> Result<Option<Vec<(usize, usize)>>> {
        if self.device.api().cuFuncGetParamInfo.function.is_none() {
            return Ok(None);
        }
        let mut params = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the function is alive and the out-pointers are valid.
            match unsafe {
                call!(
                    self.device,
                    cuFuncGetParamInfo(self.handle, params.len(), &mut offset, &mut size)
                )
            } {
                Ok(()) => params.push((offset, size)),
                // The only way to count them before CUDA 13.2.
                Err(end) if end.driver_code() == Some(status::INVALID_VALUE) => {
                    return Ok(Some(params));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn attribute(&self, id: c_int) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function is alive and the out-pointer is valid.
        unsafe { call!(self.device, cuFuncGetAttribute(&mut value, id, self.handle)) }?;
        Ok(value as usize)
    }

    pub fn limits(&self) -> Result<FunctionLimits> {
        let mut limits = FunctionLimits {
            threads: self.attribute(MAX_THREADS)?,
            static_shared_memory: self.attribute(STATIC_SHARED)?,
            dynamic_shared_memory: self.attribute(MAX_DYNAMIC_SHARED)?,
            ..FunctionLimits::default()
        };
        if self.device.limits.sm >= 90 && self.device.limits.driver_version >= 11080 {
            let [x, y, z] = REQUIRED_CLUSTER.map(|id| self.attribute(id));
            limits.required_cluster = Some([x?, y?, z?]).filter(|sides| !sides.contains(&0));
            limits.needs_cluster = self.attribute(CLUSTER_MUST_BE_SET)? != 0;
        }
        Ok(limits)
    }

    /// Lets launches use at least `bytes` of dynamic shared memory.
    pub fn allow_shared_memory(&self, bytes: usize) -> Result<()> {
        // The setting belongs to the kernel, which several handles may share: only ever raise it.
        static RAISING: Mutex<()> = Mutex::new(());
        let _raising = lock(&RAISING);
        if self.attribute(MAX_DYNAMIC_SHARED)? < bytes {
            // SAFETY: the function is alive.
            unsafe {
                call!(
                    self.device,
                    cuFuncSetAttribute(self.handle, MAX_DYNAMIC_SHARED, bytes as c_int)
                )
            }?;
        }
        Ok(())
    }

    /// How many blocks can run at the same time, on the whole device.
    pub fn resident_blocks(&self, threads: usize, shared_memory: usize) -> Result<usize> {
        let mut blocks = 0;
        // SAFETY: the function is alive and the out-pointer is valid.
        unsafe {
            call!(
                self.device,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    self.handle,
                    threads as c_int,
                    shared_memory
                )
            )
        }?;
        Ok(blocks as usize * self.device.limits.multiprocessors)
    }

    pub fn best_block_size(&self, shared_memory: usize) -> Result<usize> {
        let (mut blocks, mut threads, no_callback) = (0, 0, Handle::default());
        // SAFETY: the function is alive and the out-pointers are valid.
        unsafe {
            call!(
                self.device,
                cuOccupancyMaxPotentialBlockSize(
                    &mut blocks,
                    &mut threads,
                    self.handle,
                    no_callback,
                    shared_memory,
                    0
                )
            )
        }?;
        Ok(threads as usize)
    }
}

//! Kernels, and what the driver knows about them.

use std::any::Any;
use std::ffi::{CStr, c_int};
use std::sync::{Arc, Mutex};

use cudarc::driver::CudaFunction;

use super::api::call;
use super::context::{Context, Current};
use super::deferred_value::Deferred;
use super::lock::lock;
use super::relaxed::Relaxed;
use super::status;
use super::sys::Handle;
use crate::{Error, ErrorKind, Result};

// From `CUfunction_attribute`.
const MAX_THREADS: c_int = 0;
const STATIC_SHARED: c_int = 1;
const CONSTANT_BYTES: c_int = 2;
const LOCAL_BYTES: c_int = 3;
const REGISTERS: c_int = 4;
const PTX_VERSION: c_int = 5;
const BINARY_VERSION: c_int = 6;
const MAX_DYNAMIC_SHARED: c_int = 8;
const CARVEOUT: c_int = 9;
const CLUSTER_MUST_BE_SET: c_int = 10;
const REQUIRED_CLUSTER: [c_int; 3] = [11, 12, 13];
const LARGE_CLUSTERS: c_int = 14;

/// A kernel that is ready to launch, and keeps its module loaded.
pub(crate) struct Function {
    pub context: Arc<Context>,
    pub(super) handle: Handle,
    pub module: Arc<dyn Any + Send + Sync>,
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

/// What a kernel uses, and its settings: see [`Kernel::attributes`](crate::Kernel::attributes).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The most threads in a block, given its launch bounds and its registers.
    pub max_block_size: usize,
    /// Registers for each thread.
    pub registers: usize,
    /// Bytes of shared memory that it declares, for each block.
    pub static_shared_memory: usize,
    /// Bytes of `__constant__` memory.
    pub constant_memory: usize,
    /// Bytes of local memory for each thread: its stack, and the registers that are spilled.
    pub local_memory: usize,
    /// The virtual architecture that it was compiled for: 80 for `compute_80`.
    pub ptx_arch: u32,
    /// The architecture of its machine code: 90 for `sm_90`.
    pub binary_arch: u32,
    /// What [`Kernel::set_carveout`](crate::Kernel::set_carveout) has set.
    pub carveout: Option<u8>,
    /// Whether a cluster may have more than 8 blocks.
    pub large_clusters: bool,
}

impl Function {
    pub fn adopt(
        context: &Arc<Context>,
        relaxed: &Relaxed,
        function: &CudaFunction,
    ) -> Result<Self> {
        // cudarc does not tell a function's context, but makes it current to ask about it.
        let (current, mut own) = (context.enter()?, Handle::default());
        // A fault that it reports may be another context's, so it is not latched.
        function.max_threads_per_block()?;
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
    pub(super) fn load(
        current: Current<'_>,
        _: &Relaxed,
        handle: Handle,
        module: Arc<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        if current.api().cuFuncLoad.function.is_some() {
            // SAFETY: the function is alive.
            unsafe { call!(current, cuFuncLoad(handle)) }?;
        }
        Ok(Self { context: current.context().clone(), handle, module })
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
        // SAFETY: the function is alive.
        unsafe { params_of(&self.context, self.handle, count) }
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

    pub fn attributes(&self) -> Result<KernelAttributes> {
        let _current = self.context.enter()?;
        Ok(KernelAttributes {
            max_block_size: self.attribute(MAX_THREADS)?,
            registers: self.attribute(REGISTERS)?,
            static_shared_memory: self.attribute(STATIC_SHARED)?,
            constant_memory: self.attribute(CONSTANT_BYTES)?,
            local_memory: self.attribute(LOCAL_BYTES)?,
            ptx_arch: self.attribute(PTX_VERSION)? as u32,
            binary_arch: self.attribute(BINARY_VERSION)? as u32,
            // The driver's default is -1.
            carveout: self.attribute(CARVEOUT)?.try_into().ok(),
            large_clusters: self.allows_large_clusters()?,
        })
    }

    pub fn allows_large_clusters(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        Ok(self.context.limits.has_clusters() && self.attribute(LARGE_CLUSTERS)? != 0)
    }

    pub fn allow_large_clusters(&self, relaxed: &Relaxed) -> Result<()> {
        if !self.context.limits.has_clusters() {
            let sm = self.context.limits.sm;
            let message = format!(
                "a cluster needs sm_90 or later and a driver for CUDA 11.8, and the device is sm_{sm}"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.set_attribute(relaxed, LARGE_CLUSTERS, 1)
    }

    pub fn set_carveout(&self, relaxed: &Relaxed, percent: Option<u8>) -> Result<()> {
        self.set_attribute(relaxed, CARVEOUT, percent.map_or(-1, c_int::from))
    }

    fn set_attribute(&self, _: &Relaxed, id: c_int, value: c_int) -> Result<()> {
        let current = self.context.enter()?;
        // SAFETY: the function is alive.
        unsafe { call!(current, cuFuncSetAttribute(self.handle, id, value)) }
    }

    /// Lets launches use at least `bytes` of dynamic shared memory.
    pub fn allow_shared_memory(&self, _: &Relaxed, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the function is alive.
        unsafe { allow_shared_memory(&self.context, self.handle, bytes) }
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

/// [`Function::params`] by handle.
///
/// # Safety
///
/// The function is alive.
pub(super) unsafe fn params_of(
    context: &Context,
    function: Handle,
    count: Option<usize>,
) -> Result<Option<Vec<(usize, usize)>>> {
    if context.api().cuFuncGetParamInfo.function.is_none() {
        return Ok(None);
    }
    let mut params = Vec::new();
    while Some(params.len()) != count {
        let (index, mut offset, mut size) = (params.len(), 0, 0);
        // SAFETY: the function is alive and the out-pointers are valid.
        match unsafe { call!(context, cuFuncGetParamInfo(function, index, &mut offset, &mut size)) }
        {
            Ok(()) => params.push((offset, size)),
            // The only way to count them before CUDA 13.2.
            Err(end) if end.driver_code() == Some(status::INVALID_VALUE) => break,
            Err(error) => return Err(error),
        }
    }
    Ok(Some(params))
}

/// # Safety
///
/// The function is alive.
pub(super) unsafe fn allow_shared_memory(
    context: &Context,
    function: Handle,
    bytes: usize,
) -> Result<()> {
    // The setting belongs to the kernel, which several handles may share: only ever raise it.
    static RAISING: Mutex<()> = Mutex::new(());
    let (mut allowed, _raising) = (0, lock(&RAISING));
    // SAFETY: the function is alive, and the out-pointer is valid.
    unsafe {
        call!(context, cuFuncGetAttribute(&mut allowed, MAX_DYNAMIC_SHARED, function))?;
        if (allowed as usize) < bytes {
            call!(context, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, bytes as _))?;
        }
    }
    Ok(())
}

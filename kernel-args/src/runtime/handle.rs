//! The entry point: a context with its memory.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DeviceRepr, ValidAsZeroBits};

use super::module::Module;
use crate::call::scope::{self, Why};
use crate::driver::deferred::{self, RELEASES};
use crate::driver::{self, Relaxed};
use crate::kernel::{LoadedKernel, MismatchLog, by_name};
use crate::memory::{Elements, Memory};
use crate::{
    AllocationMode, DeviceBuffer, Element, Function, HostAllocator, HostAllocatorBuilder, Kernel,
    KernelArgs, PinnedBuffer, Result,
};

/// One GPU, and the starting point for using it: it loads kernels and allocates buffers. Make one
/// at start-up.
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(image: &[u8]) -> Result<()> {
/// let runtime = Runtime::new(0)?; // the first GPU
/// let stream = runtime.context().new_stream()?;
///
/// let module = runtime.load(image)?; // the bytes of a cubin, a fatbin or PTX
/// let x = runtime.upload(&stream, &[1.0f32, 2.0, 3.0])?;
/// assert_eq!(x.to_vec(&stream)?, [1.0, 2.0, 3.0]);
/// # Ok(())
/// # }
/// ```
///
/// It holds a CUDA context, a pool of device memory, pinned memory for staging and a host allocator.
/// Clones share them. Modules, kernels and buffers keep what they need of it alive, so it can be
/// dropped at any time. A program that uses cudarc already starts with
/// [`from_context`](Self::from_context).
#[derive(Clone)]
pub struct Runtime {
    pub(super) host_allocator: HostAllocator,
    /// Present if builders go on after a mismatch.
    pub(super) mismatch_log: Option<Arc<MismatchLog>>,
    pub(crate) memory: Arc<Memory>,
}

/// How many bytes a [`Runtime`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Device memory in buffers and arguments, those that are dropped but still cached included.
    pub device_used: usize,
    /// Device memory that the pool has taken from the device, in use or not.
    pub device_reserved: usize,
    /// Host memory that is pinned for staging.
    pub staging_pinned: usize,
}

impl Runtime {
    /// cudarc's context, for making streams and for all else that cudarc does.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.memory.context().cudarc()
    }

    /// Loads a cubin, a fatbin or PTX.
    ///
    /// The bytes are checked against accidents, such as a cut file, before the driver sees them.
    /// They are still code, and must come from a source that you trust.
    ///
    /// # Errors
    ///
    /// If the image is damaged, has no code for this GPU, or holds PTX that is too new for the
    /// driver.
    pub fn load(&self, image: &[u8]) -> Result<Module> {
        Module::load(&self.memory, &self.mismatch_log, image)
    }

    /// Binds a function that was loaded with cudarc, in this context, to its argument struct.
    ///
    /// # Errors
    ///
    /// If `A` does not match the kernel, the function is of another context, or the driver is older
    /// than CUDA 12.4 and cannot tell the parameters.
    pub fn bind<A: KernelArgs>(&self, function: &CudaFunction) -> Result<Kernel<A::Static>> {
        self.adopt::<A>(function, true)
    }

    /// [`bind`](Self::bind), but trusts `A` where the driver cannot tell the parameters.
    ///
    /// # Errors
    ///
    /// If `A` is known not to match, or is aligned above 16, so that its offsets cannot be assumed.
    pub fn bind_unchecked<A: KernelArgs>(
        &self,
        function: &CudaFunction,
    ) -> Result<Kernel<A::Static>> {
        self.adopt::<A>(function, false)
    }

    fn adopt<A: KernelArgs>(
        &self,
        function: &CudaFunction,
        must_verify: bool,
    ) -> Result<Kernel<A::Static>> {
        let relaxed = Relaxed::enter()?;
        let function = driver::Function::adopt(self.memory.context(), &relaxed, function)?;
        let symbol = function.symbol()?;
        LoadedKernel::bind(
            &self.memory,
            (function, None),
            A::LAYOUT,
            symbol.as_deref(),
            None,
            must_verify,
        )
        .map(|loaded| Kernel::new(Arc::new(loaded)))
    }

    /// Gives a function that was loaded with cudarc, in this context, a checked builder.
    ///
    /// This asks the driver about each parameter, so do it once and keep the handle. The driver
    /// tells only sizes, and a C++ name tells types. [`Module::function`] knows more.
    ///
    /// # Errors
    ///
    /// If the function is of another context, or the driver is older than CUDA 12.4 and cannot tell
    /// the parameters.
    pub fn function(&self, function: &CudaFunction) -> Result<Function> {
        let relaxed = Relaxed::enter()?;
        let function = driver::Function::adopt(self.memory.context(), &relaxed, function)?;
        let symbol = function.symbol()?;
        Function::new(
            &self.memory,
            (function, None),
            symbol.as_deref(),
            None,
            self.mismatch_log.clone(),
        )
    }

    /// A device buffer of `len` elements whose bytes are zero, in the order of `stream`.
    ///
    /// # Errors
    ///
    /// If the size overflows, memory runs out, or the stream is of another context.
    #[track_caller]
    pub fn zeros<T: Element>(
        &self,
        stream: &Arc<CudaStream>,
        len: usize,
    ) -> Result<DeviceBuffer<T>> {
        // SAFETY: it is filled before it is returned, and zero bytes are an `Element`.
        unsafe { self.uninit(stream, len)?.filled(stream, None) }
    }

    /// A device buffer with a copy of `elements`, in the order of `stream`.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros) and [`DeviceBuffer::upload`].
    #[track_caller]
    pub fn upload<T: Element>(
        &self,
        stream: &Arc<CudaStream>,
        elements: &[T],
    ) -> Result<DeviceBuffer<T>> {
        // SAFETY: as in `zeros`.
        unsafe { self.uninit(stream, elements.len())?.filled(stream, Some(elements)) }
    }

    /// A device buffer of `len` elements that hold whatever the memory held before.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    ///
    /// # Safety
    ///
    /// No element is copied to the host before it has been written.
    #[track_caller]
    pub unsafe fn uninit<T: Element>(
        &self,
        stream: &Arc<CudaStream>,
        len: usize,
    ) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the host reads them.
        unsafe {
            DeviceBuffer::uninit((&self.memory, stream), len, Elements::of::<DeviceBuffer<T>, T>())
        }
    }

    /// [`uninit`](Self::uninit) with the bound of cudarc's `alloc`, for generic code that has no
    /// other. A builder then compares elements that are structs by their size alone.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    ///
    /// # Safety
    ///
    /// As for `uninit`.
    #[track_caller]
    pub unsafe fn alloc<T: DeviceRepr>(
        &self,
        stream: &Arc<CudaStream>,
        len: usize,
    ) -> Result<DeviceBuffer<T>> {
        // SAFETY: a `DeviceRepr` is plain bytes, and they are written before the host reads them.
        unsafe {
            DeviceBuffer::uninit((&self.memory, stream), len, by_name::<DeviceBuffer<T>, T>())
        }
    }

    /// [`zeros`](Self::zeros) with the bounds of cudarc's `alloc_zeros`.
    ///
    /// # Errors
    ///
    /// As for `zeros`.
    #[track_caller]
    pub fn alloc_zeros<T>(&self, stream: &Arc<CudaStream>, len: usize) -> Result<DeviceBuffer<T>>
    where
        T: DeviceRepr + ValidAsZeroBits,
    {
        // SAFETY: it is filled before it is returned, and zero bytes are a `T`.
        unsafe { self.alloc(stream, len)?.filled(stream, None) }
    }

    /// Queues the steps that this thread's [sequence](crate::Sequence) has recorded for `stream`, if
    /// one is running there. It is [`Run::flush`](crate::Run::flush) for code that has no `Run`.
    ///
    /// # Errors
    ///
    /// If the stream is of another context, a kernel has faulted, or the driver fails.
    #[track_caller]
    pub fn flush(&self, stream: &Arc<CudaStream>) -> Result<()> {
        scope::flush(self.memory.context().enter_stream(stream)?, Why::here("`flush` was called"))
    }

    /// The default host allocator. It pins, unless the environment variable
    /// `KERNEL_ARGS_HOST_ALLOCATOR` gave it [other traits](HostAllocatorBuilder).
    pub fn host_allocator(&self) -> &HostAllocator {
        &self.host_allocator
    }

    /// Moves a vector's elements to pinned memory, and leaves `vector` empty.
    /// [`PinnedBuffer::into_vec`] gives them back.
    ///
    /// # Errors
    ///
    /// If the driver cannot pin them. The vector is then as it was.
    pub fn pin<T: Element>(&self, vector: &mut Vec<T>) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::pinned_copy(&self.host_allocator, vector).inspect(|_| *vector = Vec::new())
    }

    /// How device memory is allocated.
    pub fn allocation_mode(&self) -> AllocationMode {
        self.memory.pool.mode()
    }

    /// How much memory the runtime holds now.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails.
    pub fn memory_stats(&self) -> Result<MemoryStats> {
        let (current, relaxed) = (self.memory.context().enter()?, Relaxed::enter()?);
        Ok(MemoryStats {
            device_used: self.memory.pool.used(),
            device_reserved: self.memory.pool.reserved(current, &relaxed)?,
            staging_pinned: self.memory.transfers.staging.pinned_bytes(),
        })
    }

    /// Gives back all device and pinned memory that no live value needs. Waits for the GPU where
    /// dropped memory is still in use.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails.
    pub fn trim(&self) -> Result<()> {
        self.memory.context().enter()?;
        self.memory.guard.iter().for_each(|guard| guard.fences().clear());
        self.memory.arenas.clear();
        // The arenas' chunks come back to staging through this queue.
        RELEASES.flush(Some(self.memory.context().id()));
        self.memory.transfers.staging.release();
        self.host_allocator.trim();
        self.memory.pool.trim(&Relaxed::enter()?)
    }
}

impl HostAllocatorBuilder {
    /// A host allocator with these traits and a pool of its own.
    ///
    /// # Errors
    ///
    /// If the alignment is no power of two, or memory is to be write-combined but not pinned.
    pub fn build(self, runtime: &Runtime) -> Result<HostAllocator> {
        HostAllocator::new(runtime.memory.context(), self)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (device, mode) = (self.context().ordinal(), self.allocation_mode());
        f.debug_struct("Runtime")
            .field("device", &device)
            .field("allocation_mode", &mode)
            .finish_non_exhaustive()
    }
}

/// Releases, before it returns, everything that has been dropped so far.
///
/// A drop never calls the driver: a background thread does that a little later, and stops when the
/// process exits. Pinned memory is the exception, since freeing it stalls the whole context: it
/// waits for this call, [`Runtime::trim`] or the next pinned allocation.
///
/// Call this where the moment matters, as before a leak check. It waits for the GPU where dropped
/// memory is still in use, and passes over memory whose stream is capturing.
pub fn release_dropped() {
    deferred::release_all(None);
}

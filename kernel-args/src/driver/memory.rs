//! Raw allocation: device memory with and without a pool, and pinned host memory.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::ptr;

use super::api::call;
use super::context::Current;
use super::deferred::PINNED_RELEASES;
use super::relaxed::Relaxed;
use super::release::Release;
use super::stream::Stream;
use super::sys::{Handle, PoolProperties};
use crate::Result;

pub(crate) struct MemoryPool {
    handle: Handle,
    release: Release,
}

impl MemoryPool {
    pub fn new(current: Current<'_>, _: &Relaxed) -> Result<Self> {
        const PINNED: c_int = 1;
        const ON_DEVICE: c_int = 1;
        let properties = PoolProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            device: current.cudarc().cu_device(),
            defaults: [0; 9],
        };
        let mut handle = Handle::default();
        // SAFETY: both pointers are valid.
        unsafe { call!(current, cuMemPoolCreate(&mut handle, &properties)) }?;
        // SAFETY: only this value knew the handle, and the driver lets frees in flight finish.
        let destroy =
            move |current: Current<'_>| unsafe { call!(current, cuMemPoolDestroy(handle)) };
        Ok(Self { handle, release: Release::new(current, destroy) })
    }

    /// Sets how much the pool holds on to at a synchronisation, blocks in use included.
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        const RELEASE_THRESHOLD: c_int = 4;
        let (context, bytes) = (&self.release.context, bytes as u64);
        // SAFETY: the attribute is a `u64`.
        unsafe { call!(context, cuMemPoolSetAttribute(self.handle, RELEASE_THRESHOLD, &bytes)) }
    }

    pub fn reserved(&self) -> Result<usize> {
        const RESERVED_NOW: c_int = 5;
        let (context, mut bytes) = (&self.release.context, 0);
        // SAFETY: the attribute is a `u64`.
        unsafe { call!(context, cuMemPoolGetAttribute(self.handle, RESERVED_NOW, &mut bytes)) }?;
        Ok(bytes as usize)
    }

    pub fn trim(&self, _: &Relaxed) -> Result<()> {
        // SAFETY: the pool is alive.
        unsafe { call!(self.release.context, cuMemPoolTrimTo(self.handle, 0)) }
    }

    pub fn allocate(&self, stream: Stream<'_>, _: &Relaxed, bytes: usize) -> Result<u64> {
        stream.drain_at_thread_exit();
        let mut address = 0;
        // SAFETY: the pool and the stream are alive, and the out-pointer is valid.
        unsafe {
            call!(stream, cuMemAllocFromPoolAsync(&mut address, bytes, self.handle, stream.handle))
        }?;
        Ok(address)
    }

    /// # Safety
    ///
    /// The block is from this pool, and `stream` is ordered after every use of it.
    pub unsafe fn free(&self, stream: Stream<'_>, _: &Relaxed, address: u64) -> Result<()> {
        // SAFETY: the block is the pool's, and the free follows its last use.
        unsafe { call!(stream, cuMemFreeAsync(address, stream.handle)) }
    }
}

impl Current<'_> {
    pub fn allocate(self, _: &Relaxed, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the out-pointer is valid.
        unsafe { call!(self, cuMemAlloc_v2(&mut address, bytes)) }?;
        Ok(address)
    }

    /// # Safety
    ///
    /// The block is from [`allocate`](Self::allocate), and every use of it has finished.
    pub unsafe fn free(self, _: &Relaxed, address: u64) -> Result<()> {
        // SAFETY: the block is from `cuMemAlloc`, and nothing uses it.
        unsafe { call!(self, cuMemFree_v2(address)) }
    }
}

/// A host address that may cross threads. Whoever dereferences it argues why that is sound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostPtr(*mut u8);

// SAFETY: the address itself is plain data.
unsafe impl Send for HostPtr {}
// SAFETY: as above.
unsafe impl Sync for HostPtr {}

impl HostPtr {
    pub fn new<T>(pointer: *const T) -> Self {
        Self(pointer.cast_mut().cast())
    }

    pub fn get(self) -> *mut u8 {
        self.0
    }

    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

/// Makes pinned memory usable from every context.
const PORTABLE: u32 = 1;

/// Host memory from the driver. Its owner drops it only when no copy is in flight.
pub(crate) struct PinnedMemory {
    start: HostPtr,
    _release: Release,
}

impl PinnedMemory {
    /// `receipt` is dropped when the memory has really been freed.
    pub fn new(
        current: Current<'_>,
        _: &Relaxed,
        bytes: usize,
        write_combined: bool,
        receipt: impl Send + Sync + 'static,
    ) -> Result<Self> {
        const WRITE_COMBINED: u32 = 4;
        let flags = PORTABLE | if write_combined { WRITE_COMBINED } else { 0 };
        let mut start = ptr::null_mut();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuMemHostAlloc(&mut start, bytes, flags)) }?;
        let start = HostPtr(start);
        let free = move |current: Current<'_>| {
            let _receipt = receipt;
            // SAFETY: this is the allocation above, and its owner is gone.
            unsafe { call!(current, cuMemFreeHost(start.get())) }
        };
        Ok(Self { start, _release: Release::new(current, free).through(&PINNED_RELEASES) })
    }

    pub fn start(&self) -> HostPtr {
        self.start
    }
}

/// Memory of ours, pinned in place. Its owner drops it only when no copy is in flight.
pub(crate) struct Registration {
    _release: Release,
}

impl Registration {
    /// `memory` is dropped once the driver has let go of it, and never if it does not.
    ///
    /// # Safety
    ///
    /// The range stays allocated until then.
    pub unsafe fn new(
        current: Current<'_>,
        _: &Relaxed,
        start: HostPtr,
        bytes: usize,
        memory: impl Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller keeps the range allocated.
        unsafe { call!(current, cuMemHostRegister_v2(start.get(), bytes, PORTABLE)) }?;
        let memory = ManuallyDrop::new(memory);
        let undo = move |current: Current<'_>| {
            // SAFETY: this is the address that was registered.
            let undone = unsafe { call!(current, cuMemHostUnregister(start.get())) };
            undone.map(|()| drop(ManuallyDrop::into_inner(memory)))
        };
        Ok(Self { _release: Release::new(current, undo).through(&PINNED_RELEASES) })
    }
}

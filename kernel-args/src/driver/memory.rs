//! Raw allocation: device memory with and without a pool, and pinned host memory.

use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use super::api::{Handle, call};
use super::deferred::Release;
use super::{Device, Stream};
use crate::Result;

/// `CUmemPoolProps`.
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    device: c_int,
    defaults: [u64; 9],
}

pub(crate) struct MemoryPool {
    handle: Handle,
    release: Release,
}

impl MemoryPool {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        const PINNED: c_int = 1;
        const ON_DEVICE: c_int = 1;
        let properties = PoolProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location_type: ON_DEVICE,
            device: device.context().cu_device(),
            defaults: [0; 9],
        };
        let mut handle = Handle::default();
        // SAFETY: both pointers are valid.
        unsafe { call!(device, cuMemPoolCreate(&mut handle, &properties)) }?;
        // SAFETY: only this value knew the handle, and the driver lets frees in flight finish.
        let destroy = move |device: &Device| unsafe { call!(device, cuMemPoolDestroy(handle)) };
        Ok(Self { handle, release: Release::new(device, destroy) })
    }

    /// Sets how much the pool holds on to at a synchronisation, blocks in use included.
    pub fn set_release_threshold(&self, bytes: usize) -> Result<()> {
        const RELEASE_THRESHOLD: c_int = 4;
        // SAFETY: the attribute is a `u64`.
        unsafe {
            call!(
                self.release.device,
                cuMemPoolSetAttribute(self.handle, RELEASE_THRESHOLD, &(bytes as u64))
            )
        }
    }

    pub fn reserved(&self) -> Result<usize> {
        const RESERVED_NOW: c_int = 5;
        let mut bytes = 0;
        // SAFETY: the attribute is a `u64`.
        unsafe {
            call!(self.release.device, cuMemPoolGetAttribute(self.handle, RESERVED_NOW, &mut bytes))
        }?;
        Ok(bytes as usize)
    }

    pub fn trim(&self) -> Result<()> {
        // SAFETY: the pool is alive.
        unsafe { call!(self.release.device, cuMemPoolTrimTo(self.handle, 0)) }
    }

    pub fn allocate(&self, stream: Stream<'_>, bytes: usize) -> Result<u64> {
        stream.drain_at_thread_exit();
        let mut address = 0;
        // SAFETY: the pool and the stream are alive, and the out-pointer is valid.
        unsafe {
            call!(
                stream.device,
                cuMemAllocFromPoolAsync(&mut address, bytes, self.handle, stream.handle)
            )
        }?;
        Ok(address)
    }

    /// # Safety
    ///
    /// The block is from this pool, and `stream` is ordered after every use of it.
    pub unsafe fn free(&self, stream: Stream<'_>, address: u64) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { call!(stream.device, cuMemFreeAsync(address, stream.handle)) }
    }
}

impl Device {
    pub fn allocate(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the out-pointer is valid.
        unsafe { call!(self, cuMemAlloc_v2(&mut address, bytes)) }?;
        Ok(address)
    }

    /// # Safety
    ///
    /// The block is from [`allocate`](Self::allocate), and every use of it has finished.
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: as the caller promises.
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
        device: &Arc<Device>,
        bytes: usize,
        write_combined: bool,
        receipt: impl Send + Sync + 'static,
    ) -> Result<Self> {
        const WRITE_COMBINED: u32 = 4;
        let flags = PORTABLE | if write_combined { WRITE_COMBINED } else { 0 };
        let mut start = ptr::null_mut();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(device, cuMemHostAlloc(&mut start, bytes, flags)) }?;
        let start = HostPtr(start);
        let free = move |device: &Device| {
            let _receipt = receipt;
            // SAFETY: this is the allocation above, and its owner is gone.
            unsafe { call!(device, cuMemFreeHost(start.get())) }
        };
        Ok(Self { start, _release: Release::new(device, free) })
    }

    pub fn start(&self) -> HostPtr {
        self.start
    }
}

/// The user's memory, pinned in place. Its owner drops it only when no copy is in flight.
pub(crate) struct Registration {
    start: HostPtr,
    release: Release,
}

impl Registration {
    /// `free` runs once the driver has let go of the memory, and never if it does not.
    ///
    /// # Safety
    ///
    /// The range stays allocated until `free` runs or [`undo`](Self::undo) succeeds.
    pub unsafe fn new(
        device: &Arc<Device>,
        start: HostPtr,
        bytes: usize,
        free: impl FnOnce() + Send + Sync + 'static,
    ) -> Result<Self> {
        // SAFETY: the caller keeps the range allocated.
        unsafe { call!(device, cuMemHostRegister_v2(start.get(), bytes, PORTABLE)) }?;
        let undo = move |device: &Device| {
            // SAFETY: this is the address that was registered.
            unsafe { call!(device, cuMemHostUnregister(start.get())) }.map(|()| free())
        };
        Ok(Self { start, release: Release::new(device, undo) })
    }

    /// Unpins the memory now, and leaves it to the caller.
    pub fn undo(&mut self) -> Result<()> {
        self.release.device.enter()?;
        // SAFETY: this is the address that was registered.
        unsafe { call!(self.release.device, cuMemHostUnregister(self.start.get())) }?;
        self.release.cancel();
        Ok(())
    }
}

//! Typed host memory that the GPU copies without staging.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;

use cudarc::driver::{CudaStream, HostSlice, SyncOnDrop};

use super::allocation::HostAllocation;
use super::allocator::{Claim, HostAllocator};
use super::copies::Copies;
use crate::driver::Relaxed;
use crate::memory::sizes::bytes_of;
use crate::{Element, Result};

/// Host memory that the GPU copies to and from directly, which is faster than going through
/// staging. It comes from a [`HostAllocator`], or from
/// [`Runtime::pin`](crate::Runtime::pin).
///
/// ```no_run
/// # use kernel_args::*;
/// # fn f(runtime: &Runtime, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let mut samples = runtime.host_allocator().zeros::<f32>(1 << 20)?;
/// samples.fill(0.5);
/// let on_device = runtime.upload(stream, &samples)?;
/// samples[0] = 1.0; // waits until the upload has read it
/// # Ok(())
/// # }
/// ```
///
/// It reads and writes like a slice, and first waits for the copies in flight that would conflict.
/// It can be used with every device, and dropped anywhere. cudarc's copies accept it, and
/// `upload` and `download` move it in place. To cudarc's copies, a slice of it is ordinary memory.
///
/// # Panics
///
/// Using it as a slice panics if a fault has cut off a copy into it, or if the driver refuses the
/// wait, as it does inside a host callback.
/// [`synchronize`](Self::synchronize) returns the error instead. cudarc's copies panic on it
/// under a stream capture.
pub struct PinnedBuffer<T> {
    /// `None` when there are no elements.
    block: Option<HostAllocation>,
    claim: Option<Claim>,
    len: usize,
    allocator: HostAllocator,
    _elements: PhantomData<T>,
}

impl HostAllocator {
    /// A buffer of `len` elements whose bytes are all zero.
    ///
    /// # Errors
    ///
    /// If the size overflows, the driver fails, or memory runs out and the fallback says so.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(self, &[], len)
    }

    /// A buffer with a copy of `elements`.
    ///
    /// # Errors
    ///
    /// As for [`zeros`](Self::zeros).
    pub fn copy_of<T: Element>(&self, elements: &[T]) -> Result<PinnedBuffer<T>> {
        PinnedBuffer::new(self, elements, elements.len())
    }
}

impl<T: Element> PinnedBuffer<T> {
    fn empty(allocator: &HostAllocator) -> Self {
        Self {
            allocator: allocator.clone(),
            block: None,
            claim: None,
            len: 0,
            _elements: PhantomData,
        }
    }

    /// As much of `front` as fits, then zeros.
    pub(crate) fn new(allocator: &HostAllocator, front: &[T], len: usize) -> Result<Self> {
        let (mut buffer, bytes) = (Self::empty(allocator), bytes_of::<T>(len)?);
        if bytes > 0 {
            let (block, claim) = allocator.allocate(bytes, align_of::<T>())?;
            // SAFETY: the block is new, and was made for that many.
            unsafe { buffer.adopt(block, front, len) };
            buffer.claim = claim;
        }
        Ok(buffer)
    }

    /// A pinned copy of `elements`, whatever the allocator's settings.
    pub(crate) fn pinned_copy(allocator: &HostAllocator, elements: &[T]) -> Result<Self> {
        let mut buffer = Self::empty(allocator);
        if bytes_of::<T>(elements.len())? > 0 {
            allocator.free_dropped();
            let (current, layout) = (allocator.context().enter()?, Layout::for_value(elements));
            let block = HostAllocation::pinned(current, &Relaxed::enter()?, layout, false)?;
            // SAFETY: the block is new, and was made for that many.
            unsafe { buffer.adopt(block, elements, elements.len()) };
        }
        Ok(buffer)
    }

    /// # Safety
    ///
    /// Nothing else uses the block, which can hold `len` elements.
    unsafe fn adopt(&mut self, block: HostAllocation, front: &[T], len: usize) {
        let (start, copied) = (block.start.get().cast::<T>(), front.len().min(len));
        // SAFETY: both ranges are in the block, and zero is a valid `Element`.
        unsafe {
            start.copy_from_nonoverlapping(front.as_ptr(), copied);
            start.add(copied).write_bytes(0, len - copied);
        }
        (self.block, self.len) = (Some(block), len);
    }

    /// The number of elements. Does not wait.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements. Does not wait.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the driver knows the memory as pinned. It is not for an empty buffer, with
    /// `pinned=false`, or after a fallback to ordinary memory; such a buffer is staged like a
    /// slice.
    pub fn is_pinned(&self) -> bool {
        self.block.as_ref().is_some_and(HostAllocation::is_pinned)
    }

    /// Waits for every copy in flight.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, in which case a copy may be incomplete, or the driver fails.
    pub fn synchronize(&mut self) -> Result<()> {
        self.block.iter().try_for_each(|block| block.copies.wait(true))
    }

    /// Sets every byte to zero.
    pub fn zero(&mut self) {
        let elements = &mut **self;
        // SAFETY: it is an exclusive slice, and zero is a valid `Element`.
        unsafe { elements.as_mut_ptr().write_bytes(0, elements.len()) }
    }

    /// Changes the length as `realloc` would: the shorter length is kept, new elements are zero,
    /// and 0 frees the memory. For a moment the old and the new size both count against
    /// `pool_size`.
    ///
    /// # Errors
    ///
    /// As for [`HostAllocator::zeros`]. The buffer is then as it was.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len != self.len {
            self.synchronize()?;
            *self = Self::new(&self.allocator, self, len)?;
        }
        Ok(())
    }

    /// Moves the elements into a vector.
    pub fn into_vec(self) -> Vec<T> {
        self.to_vec()
    }

    /// Its copies, if the GPU can copy it in place. Otherwise the host is about to touch the
    /// elements, so this waits for the copies in flight.
    pub(crate) fn in_place(&self, writes: bool) -> Option<&Copies> {
        let block = self.block.as_ref()?;
        if !block.is_pinned() {
            block.copies.wait_or_panic(writes);
        }
        block.is_pinned().then_some(&block.copies)
    }

    /// The elements, which copies may be using.
    fn elements(&self) -> *mut [T] {
        let dangling =
            || ptr::without_provenance_mut(align_of::<T>().max(self.allocator.alignment()));
        let start = self.block.as_ref().map_or_else(dangling, |block| block.start.get().cast());
        ptr::slice_from_raw_parts_mut(start, self.len)
    }

    /// The elements at the address that the driver is to copy.
    pub(crate) fn for_driver(&self) -> *mut [T] {
        let pinned = self.block.as_ref().and_then(|block| block.pinned);
        pinned
            .map_or(self.elements(), |it| ptr::slice_from_raw_parts_mut(it.get().cast(), self.len))
    }

    fn for_cudarc<'a>(&'a self, stream: &'a CudaStream, writes: bool) -> SyncOnDrop<'a> {
        self.block.as_ref().map_or(SyncOnDrop::Sync(None), |block| {
            block.copies.for_cudarc(stream, block.is_pinned(), writes)
        })
    }
}

impl<T: Element> Deref for PinnedBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        if let Some(block) = &self.block {
            block.copies.wait_or_panic(false);
            block.copies.lend(false);
        }
        // SAFETY: the elements are initialised, no copy writes them, and queueing one needs `&mut`.
        unsafe { &*self.elements() }
    }
}

impl<T: Element> DerefMut for PinnedBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        if let Some(block) = &mut self.block {
            block.copies.wait_or_panic(true);
            block.shrink_events();
            block.copies.lend(true);
        }
        // SAFETY: the elements are initialised, no copy uses them, and queueing one needs a borrow.
        unsafe { &mut *self.elements() }
    }
}

impl<T: Element> AsRef<[T]> for PinnedBuffer<T> {
    fn as_ref(&self) -> &[T] {
        self
    }
}

impl<T: Element> AsMut<[T]> for PinnedBuffer<T> {
    fn as_mut(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Element> HostSlice<T> for PinnedBuffer<T> {
    fn len(&self) -> usize {
        self.len
    }

    unsafe fn stream_synced_slice<'a>(
        &'a self,
        stream: &'a CudaStream,
    ) -> (&'a [T], SyncOnDrop<'a>) {
        let guard = self.for_cudarc(stream, false);
        // SAFETY: the trait lets the caller use the slice only on `stream`, which is now ordered.
        (unsafe { &*self.for_driver() }, guard)
    }

    unsafe fn stream_synced_mut_slice<'a>(
        &'a mut self,
        stream: &'a CudaStream,
    ) -> (&'a mut [T], SyncOnDrop<'a>) {
        let guard = self.for_cudarc(stream, true);
        // SAFETY: as above, and the buffer is borrowed exclusively.
        (unsafe { &mut *self.for_driver() }, guard)
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        if let Some((claim, block)) = self.claim.take().zip(self.block.take()) {
            claim.release(block);
        }
    }
}

impl<T: Element> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer")
            .field("len", &self.len)
            .field("pinned", &self.is_pinned())
            .finish()
    }
}

//! Host memory that the GPU copies from and to in place, and the copies in flight on it.

use std::alloc::{self, Layout};
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::Span;
use super::gauge::Gauge;
use super::marks::Marks;
use crate::driver::janitor::RELEASES;
use crate::driver::{Device, HostPtr, PinnedMemory, Registration, Relaxed, SharedEvent, Stream};
use crate::{Error, ErrorKind, Result};

/// The driver's pinned allocations are aligned to at least this.
const PINNED_ALIGN: usize = 256;

/// Memory from the global allocator.
struct Heap {
    start: HostPtr,
    layout: Layout,
}

impl Drop for Heap {
    fn drop(&mut self) {
        // SAFETY: this is the allocation and its layout, and its owner is done with it.
        unsafe { alloc::dealloc(self.start.get(), self.layout) }
    }
}

enum Storage {
    Pinned {
        _memory: PinnedMemory,
    },
    Ordinary {
        _memory: Heap,
    },
    /// The allocation of a `Vec`.
    Registered(Registration),
}

pub(crate) struct HostBlock {
    device: Arc<Device>,
    pub(super) start: HostPtr,
    pub(super) capacity: usize,
    /// Shared with the janitor, if copies are in flight when the block drops.
    storage: Arc<Storage>,
    marks: Marks,
}

impl HostBlock {
    fn new(device: &Arc<Device>, start: HostPtr, capacity: usize, storage: Storage) -> Self {
        Self {
            device: device.clone(),
            start,
            capacity,
            storage: Arc::new(storage),
            marks: Marks::default(),
        }
    }

    /// `layout` has a size.
    pub(super) fn pinned(
        device: &Arc<Device>,
        layout: Layout,
        write_combined: bool,
        gauge: &Gauge,
    ) -> Result<Self> {
        let slack = if layout.align() > PINNED_ALIGN { layout.align() - 1 } else { 0 };
        let memory = PinnedMemory::new(
            device,
            layout.size() + slack,
            write_combined,
            gauge.add(layout.size(), usize::MAX),
        )?;
        let start = memory.start().plus(memory.start().get().addr().wrapping_neg() & slack);
        Ok(Self::new(device, start, layout.size(), Storage::Pinned { _memory: memory }))
    }

    pub(super) fn ordinary(device: &Arc<Device>, layout: Layout) -> Result<Self> {
        assert!(layout.size() > 0, "empty buffers have no block");
        // SAFETY: the layout has a size.
        let start = HostPtr::new(unsafe { alloc::alloc(layout) });
        if start.get().is_null() {
            let message =
                format!("cannot allocate {} bytes of ordinary host memory", layout.size());
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(Self::new(
            device,
            start,
            layout.size(),
            Storage::Ordinary { _memory: Heap { start, layout } },
        ))
    }

    /// Pins the elements of a vector that has some, and takes its allocation if that works.
    pub(super) fn register<T: Copy>(device: &Arc<Device>, vector: &mut Vec<T>) -> Result<Self> {
        let (start, bytes) = (HostPtr::new(vector.as_mut_ptr()), vector.len() * size_of::<T>());
        let layout = Layout::array::<T>(vector.capacity()).expect("it is allocated");
        // SAFETY: the vector gives up its allocation below, and only `free` or `undo` hand it on.
        let registration = unsafe {
            Registration::new(device, start, bytes, move || drop(Heap { start, layout }))
        }?;
        std::mem::forget(std::mem::take(vector));
        Ok(Self::new(device, start, layout.size(), Storage::Registered(registration)))
    }

    /// Unpins a vector's allocation, which is then the caller's, and says whether it did. No copy
    /// is in flight.
    pub(super) fn unregister(&mut self) -> bool {
        let Some(Storage::Registered(registration)) = Arc::get_mut(&mut self.storage) else {
            return false;
        };
        Relaxed::enter().and_then(|_relaxed| registration.undo()).is_ok()
    }

    pub fn is_pinned(&self) -> bool {
        !matches!(*self.storage, Storage::Ordinary { .. })
    }

    /// Whether another buffer could have it now.
    pub(super) fn is_reusable(&mut self) -> bool {
        let is_done = |event| matches!(self.seen(event, event.is_done()), Ok(true));
        self.marks.conflicts(None, true).all(is_done)
    }

    /// Remembers a fault that `event` reports, unless it is another context's.
    fn seen<T>(&self, event: &SharedEvent, result: Result<T>) -> Result<T> {
        let ours = self.device.owns(event.context());
        result.map_err(|error| if ours { self.device.latch(error) } else { error })
    }

    /// Waits for the copies that conflict with the host's reading or writing. No new ones can be
    /// queued meanwhile, since the host's access borrows the buffer.
    #[inline]
    pub(super) fn wait(&self, writes: bool) -> Result<()> {
        if self.marks.conflicts(None, writes).next().is_none() {
            return Ok(());
        }
        let _relaxed = Relaxed::enter()?;
        // A query comes first, since it also works inside a host callback.
        let wait =
            |event: &SharedEvent| if event.is_done()? { Ok(()) } else { event.synchronize() };
        // A fault in one context says nothing of the copies in another, so all are waited for, and
        // a fault is the error only if there is no other.
        let errors = self
            .marks
            .conflicts(None, writes)
            .filter_map(|event| self.seen(event, wait(event)).err());
        errors.min_by_key(|error| error.kind() == ErrorKind::Fault).map_or(Ok(()), Err)?;
        self.marks.clear(writes);
        Ok(())
    }

    pub(super) fn shrink_marks(&mut self) {
        self.marks.shrink();
    }

    /// Queues a copy from (`writes` false) or to this block, after those that it conflicts with.
    ///
    /// # Safety
    ///
    /// The host range is in the block, the device range outlives the stream's work, and for a write
    /// the buffer is borrowed exclusively.
    pub unsafe fn copy(
        &self,
        stream: &CudaStream,
        on: Stream<'_>,
        span: Span,
        writes: bool,
    ) -> Result<()> {
        self.marks.conflicts(Some(on.key()), writes).try_for_each(|event| event.block(on))?;
        let event = self.marks.begin(stream, writes)?;
        // SAFETY: as the caller promises. The host waits for the event before it touches or frees
        // the block; if the event cannot be recorded, the stream is waited for here.
        unsafe {
            if writes {
                on.download(span.host.get(), span.device, span.bytes)
            } else {
                on.upload(span.device, span.host.get(), span.bytes)
            }
        }?;
        event.record(on).inspect_err(|_| _ = on.settle())
    }

    /// Prepares for a copy that cudarc is about to queue.
    pub(super) fn lend<'a>(&'a self, stream: &'a CudaStream, writes: bool) -> SyncOnDrop<'a> {
        let on = Stream::any(&self.device, stream);
        // A replay would touch the elements at a time that nothing here could wait for.
        if let Err(error) = on.refuse_capture("cudarc's copy of a `PinnedBuffer`") {
            assert!(error.kind() == ErrorKind::Fault, "{error}");
        }
        // The driver may touch ordinary memory during the call, ahead of the stream.
        if !self.is_pinned()
            || self.marks.conflicts(Some(on.key()), writes).any(|event| event.block(on).is_err())
        {
            self.wait_or_panic(writes);
        }
        self.marks.guard(stream, writes)
    }

    /// [`wait`](Self::wait) for callers that cannot report an error. After a fault no copy runs.
    #[inline]
    pub(super) fn wait_or_panic(&self, writes: bool) {
        if let Err(error) = self.wait(writes) {
            assert!(
                error.kind() == ErrorKind::Fault,
                "cannot wait for a copy of a `PinnedBuffer`: {error}"
            );
        }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if !self.marks.is_clear() {
            let (marks, storage) = (std::mem::take(&mut self.marks), self.storage.clone());
            RELEASES.post(self.device.owner(), move |_| {
                let _kept = &storage;
                marks.progress()
            });
        }
    }
}

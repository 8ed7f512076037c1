//! Host memory that the GPU copies from and to in place, and the copies in flight on it.

use std::alloc::{self, Layout};
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::driver::deferred::RELEASES;
use crate::driver::{
    Context, Current, HostPtr, PinnedMemory, Registration, Relaxed, SharedEvent, UserStream,
};
use crate::memory::byte_counter::ByteCounter;
use crate::memory::tracking::StreamEvents;
use crate::memory::transfer::Span;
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

pub(crate) struct HostAllocation {
    context: Arc<Context>,
    pub(crate) start: HostPtr,
    pub(crate) capacity: usize,
    /// Shared with the background thread, if copies are in flight when the block drops.
    storage: Arc<Storage>,
    events: StreamEvents,
}

impl HostAllocation {
    fn new(context: &Arc<Context>, start: HostPtr, capacity: usize, storage: Storage) -> Self {
        Self {
            context: context.clone(),
            start,
            capacity,
            storage: Arc::new(storage),
            events: StreamEvents::default(),
        }
    }

    /// `layout` has a size.
    pub(super) fn pinned(
        current: Current<'_>,
        relaxed: &Relaxed,
        layout: Layout,
        write_combined: bool,
        counter: &ByteCounter,
    ) -> Result<Self> {
        let slack = if layout.align() > PINNED_ALIGN { layout.align() - 1 } else { 0 };
        let (bytes, share) = (layout.size() + slack, counter.add(layout.size(), usize::MAX));
        let memory = PinnedMemory::new(current, relaxed, bytes, write_combined, share)?;
        let start = memory.start().plus(memory.start().get().addr().wrapping_neg() & slack);
        Ok(Self::new(current.context(), start, layout.size(), Storage::Pinned { _memory: memory }))
    }

    pub(crate) fn ordinary(context: &Arc<Context>, layout: Layout) -> Result<Self> {
        assert!(layout.size() > 0, "empty buffers have no block");
        // SAFETY: the layout has a size.
        let start = HostPtr::new(unsafe { alloc::alloc(layout) });
        if start.get().is_null() {
            let message =
                format!("cannot allocate {} bytes of ordinary host memory", layout.size());
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let storage = Storage::Ordinary { _memory: Heap { start, layout } };
        Ok(Self::new(context, start, layout.size(), storage))
    }

    /// Pins the elements of a vector that has some, and takes its allocation if that works.
    pub(crate) fn register<T: Copy>(context: &Arc<Context>, vector: &mut Vec<T>) -> Result<Self> {
        let (start, bytes) = (HostPtr::new(vector.as_mut_ptr()), vector.len() * size_of::<T>());
        let layout = Layout::array::<T>(vector.capacity()).expect("it is allocated");
        let (current, relaxed) = (context.enter()?, Relaxed::enter()?);
        // SAFETY: the vector gives up its allocation below, and only `free` or `undo` hand it on.
        let registration = unsafe {
            Registration::new(current, &relaxed, start, bytes, move || drop(Heap { start, layout }))
        }?;
        std::mem::forget(std::mem::take(vector));
        Ok(Self::new(context, start, layout.size(), Storage::Registered(registration)))
    }

    /// Unpins a vector's allocation, which is then the caller's, and says whether it did. No copy
    /// is in flight.
    pub(crate) fn unregister(&mut self) -> bool {
        let Some(Storage::Registered(registration)) = Arc::get_mut(&mut self.storage) else {
            return false;
        };
        Relaxed::enter().and_then(|relaxed| registration.undo(&relaxed)).is_ok()
    }

    pub fn is_pinned(&self) -> bool {
        !matches!(*self.storage, Storage::Ordinary { .. })
    }

    /// Whether another buffer could have it now.
    pub(crate) fn is_reusable(&self, relaxed: &Relaxed) -> bool {
        let is_done = |event| matches!(self.seen(event, event.is_done(relaxed)), Ok(true));
        self.events.conflicts(None, true).all(is_done)
    }

    /// Remembers a fault that `event` reports, unless it is another context's.
    fn seen<T>(&self, event: &SharedEvent, result: Result<T>) -> Result<T> {
        let ours = self.context.is(event.context());
        result.map_err(|error| if ours { self.context.latch(error) } else { error })
    }

    /// Waits for the copies that conflict with the host's reading or writing. No new ones can be
    /// queued meanwhile, since the host's access borrows the buffer.
    #[inline]
    pub(crate) fn wait(&self, writes: bool) -> Result<()> {
        if self.events.conflicts(None, writes).next().is_none() {
            return Ok(());
        }
        let relaxed = &Relaxed::enter()?;
        // A query comes first, since it also works inside a host callback.
        let wait = |event: &SharedEvent| {
            if event.is_done(relaxed)? { Ok(()) } else { event.synchronize(relaxed) }
        };
        // A fault in one context says nothing of the copies in another, so all are waited for, and
        // a fault is the error only if there is no other.
        let errors = self
            .events
            .conflicts(None, writes)
            .filter_map(|event| self.seen(event, wait(event)).err());
        errors.min_by_key(|error| error.kind() == ErrorKind::Fault).map_or(Ok(()), Err)?;
        self.events.clear(writes);
        Ok(())
    }

    pub(crate) fn shrink_events(&mut self) {
        self.events.shrink();
    }

    /// Queues a copy from (`writes` false) or to this block, after those that it conflicts with.
    ///
    /// # Safety
    ///
    /// The host range is in the block, the device range outlives the stream's work, and for a write
    /// the buffer is borrowed exclusively.
    pub unsafe fn copy(&self, on: UserStream<'_>, span: Span, writes: bool) -> Result<()> {
        self.events.conflicts(Some(on.key()), writes).try_for_each(|event| on.wait_event(event))?;
        let event = self.events.begin(on.cudarc, writes)?;
        // SAFETY: both ranges are valid. The host waits for the event before it touches or frees
        // the block; if the event cannot be recorded, the stream is waited for here.
        unsafe {
            if writes {
                on.download(span.host.get(), span.device, span.bytes)
            } else {
                on.upload(span.device, span.host.get(), span.bytes)
            }
        }?;
        event.record(*on).inspect_err(|_| _ = on.drain())
    }

    /// Prepares for a copy that cudarc is about to queue.
    pub(crate) fn for_cudarc<'a>(&'a self, stream: &'a CudaStream, writes: bool) -> SyncOnDrop<'a> {
        let on = self.context.current_as(stream);
        // A replay would touch the elements at a time that nothing here could wait for.
        if let Err(error) = on.refuse_capture("cudarc's copy of a `PinnedBuffer`") {
            assert!(error.kind() == ErrorKind::Fault, "{error}");
        }
        // The driver may touch ordinary memory during the call, ahead of the stream.
        if !self.is_pinned()
            || self
                .events
                .conflicts(Some(on.key()), writes)
                .any(|event| on.wait_event(event).is_err())
        {
            self.wait_or_panic(writes);
        }
        self.events.guard(stream, writes)
    }

    /// [`wait`](Self::wait) for callers that cannot report an error. After a fault no copy runs.
    #[inline]
    pub(crate) fn wait_or_panic(&self, writes: bool) {
        if let Err(error) = self.wait(writes) {
            assert!(
                error.kind() == ErrorKind::Fault,
                "cannot wait for a copy of a `PinnedBuffer`: {error}"
            );
        }
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        if !self.events.is_clear() {
            let (events, storage) = (std::mem::take(&mut self.events), self.storage.clone());
            RELEASES.post(self.context.id(), move |relaxed, _| {
                let _kept = &storage;
                events.progress(relaxed)
            });
        }
    }
}

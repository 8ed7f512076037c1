//! Host memory that the GPU copies from and to in place.

use std::alloc::{self, Layout};
use std::sync::Arc;

use super::copies::Copies;
use crate::driver::deferred::RELEASES;
use crate::driver::{Context, Current, HostPtr, PinnedMemory, Registration, Relaxed};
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
    pub(crate) start: HostPtr,
    pub(crate) capacity: usize,
    /// Of a vector, only the elements are pinned.
    pinned_bytes: usize,
    /// Shared with the background thread, if copies are in flight when the block drops.
    storage: Arc<Storage>,
    pub(super) copies: Arc<Copies>,
}

impl HostAllocation {
    fn new(
        context: &Arc<Context>,
        start: HostPtr,
        [pinned_bytes, capacity]: [usize; 2],
        storage: Storage,
    ) -> Self {
        let (storage, copies) = (Arc::new(storage), Copies::new(context));
        let allocation = Self { start, capacity, pinned_bytes, storage, copies };
        allocation.register_copies();
        allocation
    }

    /// `layout` has a size.
    pub(super) fn pinned(
        current: Current<'_>,
        relaxed: &Relaxed,
        layout: Layout,
        write_combined: bool,
    ) -> Result<Self> {
        let slack = if layout.align() > PINNED_ALIGN { layout.align() - 1 } else { 0 };
        let memory =
            PinnedMemory::new(current, relaxed, layout.size() + slack, write_combined, ())?;
        let start = memory.start().plus(memory.start().get().addr().wrapping_neg() & slack);
        Ok(Self::new(
            current.context(),
            start,
            [layout.size(); 2],
            Storage::Pinned { _memory: memory },
        ))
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
        Ok(Self::new(context, start, [0, layout.size()], storage))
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
        Ok(Self::new(context, start, [bytes, layout.size()], Storage::Registered(registration)))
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

    /// Starts a new list of events if many streams have come and gone.
    pub(super) fn shrink_events(&mut self) {
        if self.copies.events.is_mostly_stale() {
            self.copies = Copies::new(&self.copies.context);
            self.register_copies();
        }
    }

    fn register_copies(&self) {
        if self.is_pinned() {
            self.copies.register(self.start, self.pinned_bytes);
        }
    }
}

impl Drop for HostAllocation {
    fn drop(&mut self) {
        Copies::unregister(self.start);
        if !self.copies.events.is_clear() {
            let (copies, storage) = (self.copies.clone(), self.storage.clone());
            RELEASES.post(copies.context.id(), move |relaxed, _| {
                let _kept = &storage;
                copies.progress(relaxed)
            });
        }
    }
}

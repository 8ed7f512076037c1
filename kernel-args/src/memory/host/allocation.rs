//! Host memory that the GPU copies from and to in place.

use std::alloc::{self, Layout};
use std::sync::Arc;

use super::copies::Copies;
use super::twice_mapped::map_twice;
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

pub(crate) struct HostAllocation {
    pub(crate) start: HostPtr,
    /// Where the driver has pinned the same bytes.
    pub(super) pinned: Option<HostPtr>,
    pub(crate) capacity: usize,
    /// Shared with the background thread, if copies are in flight when the block drops.
    storage: Arc<dyn Send + Sync>,
    pub(super) copies: Arc<Copies>,
}

impl HostAllocation {
    /// `layout` has a size.
    pub(super) fn pinned(
        current: Current<'_>,
        relaxed: &Relaxed,
        layout: Layout,
        write_combined: bool,
    ) -> Result<Self> {
        let slack = if layout.align() > PINNED_ALIGN { layout.align() - 1 } else { 0 };
        let bytes = layout.size() + slack;
        let (start, pinned, storage): (_, _, Arc<dyn Send + Sync>) = if write_combined {
            let memory = PinnedMemory::new(current, relaxed, bytes, true, ())?;
            (memory.start(), memory.start(), Arc::new(memory))
        } else {
            let [users, drivers] = map_twice(bytes)
                .map_err(|cause| Error::new(ErrorKind::OutOfMemory, cause.to_string()))?;
            let pinned = drivers.0;
            // SAFETY: the view keeps the range mapped.
            let kept = unsafe { Registration::new(current, relaxed, pinned, bytes, drivers) }?;
            (users.0, pinned, Arc::new((users, kept)))
        };
        let skip = start.get().addr().wrapping_neg() & slack;
        let allocation = Self {
            start: start.plus(skip),
            pinned: Some(pinned.plus(skip)),
            capacity: layout.size(),
            storage,
            copies: Copies::new(current.context()),
        };
        allocation.register_copies();
        Ok(allocation)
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
        let (storage, copies) = (Arc::new(Heap { start, layout }), Copies::new(context));
        Ok(Self { start, pinned: None, capacity: layout.size(), storage, copies })
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    /// Starts a new list of events if many streams have come and gone.
    pub(super) fn shrink_events(&mut self) {
        if self.copies.events.is_mostly_stale() {
            self.copies = Copies::new(&self.copies.context);
            self.register_copies();
        }
    }

    fn register_copies(&self) {
        if let Some(pinned) = self.pinned {
            self.copies.register(self.start, self.capacity, pinned);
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

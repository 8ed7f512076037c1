//! What the closure of a sequence launches on.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::{CudaSlice, CudaViewMut};

use super::recording::Recording;
use crate::launch::Call;
use crate::launch::args::{CudarcSlice, Direction, Source, duplicate};
use crate::launch::submit::{Queue, Submit};
use crate::{Element, Result};

/// One run of a [`Sequence`](crate::Sequence). Pass it to
/// [`Kernel::launch`](crate::Kernel::launch) in place of a stream.
///
/// A launch joins the graph if its pointers are our device buffers, [held](Self::hold) cudarc
/// slices, scratch space, or host inputs of up to 256 KiB in all, and it has no attribute but a
/// cluster. Any other launch [flushes](Self::flush) and then goes to the stream by itself, with the
/// same result.
pub struct Run<'run, 'env> {
    recording: RefCell<&'run mut Recording>,
    /// Invariant, so that what is borrowed for `'env` comes from outside the closure.
    _held: PhantomData<&'env mut &'env ()>,
}

impl<'run, 'env> Run<'run, 'env> {
    pub(super) fn begin(recording: &'run mut Recording) -> Result<Self> {
        recording.begin()?;
        Ok(Self { recording: RefCell::new(recording), _held: PhantomData })
    }

    /// Queues the launches so far as one graph. Work that is queued on the stream after this, such
    /// as a cuBLAS call, runs between them and the launches that follow.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails. The launches so far are then dropped.
    pub fn flush(&self) -> Result<()> {
        self.recording.borrow_mut().flush()
    }

    /// Borrows one of cudarc's slices until the run ends, so that launches which read it can join
    /// the graph. Without the borrow it might be freed before the graph is queued.
    pub fn hold<T: Element>(&self, slice: &'env CudaSlice<T>) {
        self.keep(Source::cudarc(CudarcSlice::shared(&slice.as_view()), Direction::In));
    }

    /// [`hold`](Self::hold) for a slice that launches write. Use the view in its place.
    #[must_use = "launches take this view in place of the slice"]
    pub fn hold_mut<T: Element>(&self, slice: &'env mut CudaSlice<T>) -> CudaViewMut<'env, T> {
        let view = slice.as_view_mut();
        // SAFETY: the twin is used only to order the stream, not to reach the elements.
        let twin = unsafe { duplicate(&view) };
        self.keep(Source::cudarc(CudarcSlice::exclusive(twin), Direction::InOut));
        view
    }

    fn keep(&self, slice: Source<'env>) {
        // SAFETY: `'env` outlasts the run, whose drop makes the recording forget the slice.
        self.recording.borrow_mut().hold(unsafe { slice.erase() });
    }
}

impl Queue for Run<'_, '_> {}

impl Submit for Run<'_, '_> {
    #[inline]
    fn submit(&self, call: &mut Call<'_>) -> Result<()> {
        self.recording.borrow_mut().add(call)
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        self.recording.get_mut().end_run();
    }
}

impl fmt::Debug for Run<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}

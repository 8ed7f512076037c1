//! What the closure of a sequence is given.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use cudarc::driver::{CudaSlice, CudaViewMut};

use super::record::Recorder;
use crate::Result;
use crate::call::args::{CudarcSlice, Direction, Source, duplicate};
use crate::call::scope;

/// What the closure of a [`Sequence`](crate::Sequence) is given. Most closures ignore it. It lets
/// cudarc's slices join the graph, and queues the steps so far before work that a scope cannot see.
///
/// ```no_run
/// # use kernel_args::*;
/// # #[derive(KernelArgs)]
/// # struct Fill<'a> { n: i32, out: Out<'a, f32> }
/// # fn f(sequence: &mut Sequence, fill: &Kernel<Fill<'static>>, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let mut slice = stream.alloc_zeros::<f32>(1000)?;
/// let filled = sequence.scope(|run| -> Result<_> {
///     let mut view = run.hold_mut(&mut slice);
///     let args = Fill { n: 1000, out: (&mut view).into() };
///     // SAFETY: the kernel writes the first `n` elements of `out`.
///     unsafe { fill.launch(stream, Launch::linear(1000), args) }?;
///     run.flush()?; // the event must follow the kernel
///     Ok(stream.record_event(None)?)
/// })?;
/// # Ok(())
/// # }
/// ```
///
/// A launch joins the graph if its pointers are our device buffers, [held](Self::hold) cudarc
/// slices, scratch space, or host inputs of up to 256 KiB in all, and it is not cooperative and has
/// no priority. Any other launch [flushes](Self::flush) and then goes to the stream by itself, with
/// the same result.
pub struct Run<'run, 'env> {
    recorder: &'run Recorder,
    /// Invariant, so that what is borrowed for `'env` comes from outside the closure. The steps
    /// come from one thread.
    _held: PhantomData<(&'env mut &'env (), Cell<()>)>,
}

impl<'run, 'env> Run<'run, 'env> {
    pub(super) fn begin(recorder: &'run Recorder) -> Result<Self> {
        let on = recorder.enter()?;
        on.refuse_capture("the run of a `Sequence`")?;
        recorder.begin_run(on);
        Ok(Self { recorder, _held: PhantomData })
    }

    /// Queues the steps so far as one graph. A scope needs this only before work that it
    /// cannot see, as [`Sequence::scope`](crate::Sequence::scope) lists it.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails. The steps so far are then dropped.
    pub fn flush(&self) -> Result<()> {
        self.recorder.flush()?;
        // A scope inside this one, on the same stream, has taken the launches since it began.
        scope::flush(self.recorder.enter()?)
    }

    /// Borrows one of cudarc's slices until the run ends, so that launches which read it can join
    /// the graph. Without the borrow it might be freed before the graph is queued.
    pub fn hold<T>(&self, slice: &'env CudaSlice<T>) {
        self.keep(CudarcSlice::shared(&slice.as_view()), Direction::In);
    }

    /// [`hold`](Self::hold) for a slice that launches write. Use the view in its place, and
    /// [flush](Self::flush) before it is used by cudarc itself or on another stream.
    #[must_use = "launches take this view in place of the slice"]
    pub fn hold_mut<T>(&self, slice: &'env mut CudaSlice<T>) -> CudaViewMut<'env, T> {
        let view = slice.as_view_mut();
        // SAFETY: the twin is used only to order the stream, not to reach the elements.
        let twin = unsafe { duplicate(&view) };
        self.keep(CudarcSlice::exclusive(twin), Direction::InOut);
        view
    }

    fn keep(&self, slice: CudarcSlice<'env>, direction: Direction) {
        // A slice of another context is refused by the launch that uses it, which can name the
        // field.
        let stream = &self.recorder.stream;
        if slice.context().cu_ctx() == stream.context().cu_ctx()
            && let Ok(mut state) = self.recorder.state()
        {
            let (identity, (start, unused_guard)) =
                (slice.identity(), slice.device_ptr(stream, false));
            std::mem::forget(unused_guard);
            // SAFETY: `'env` outlasts the run, whose drop makes the sequence forget the slice.
            state.memory.hold(identity, unsafe { Source::cudarc(slice, direction).erase() }, start);
        }
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        // Calls made one by one would have been queued before the error or the panic.
        if let Err(error) = self.recorder.flush() {
            log::warn!("the last steps of a scope that ended early were not queued: {error}");
        }
        self.recorder.end_run();
    }
}

impl fmt::Debug for Run<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}

//! What the closure of a sequence is given.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, DeviceRepr};
use smallvec::SmallVec;

use super::record::Recorder;
use crate::call::args::CudarcSlice;
use crate::call::scope::{self, Why};
use crate::call::{Afterwards, SliceUses};
use crate::driver::{StreamKey, UserStream};
use crate::kernel::by_name;
use crate::memory::{DeviceAllocation, Flush, Memory, Owner, Region, Waiter, assert_fits_device};
use crate::{DeviceViewMut, Error, Result};

type Written = (DeviceAllocation<Arc<Memory>>, Afterwards);

/// What the closure of a [`Sequence`](crate::Sequence) is given. Most closures ignore it. It lets
/// cudarc's slices join the graph, and queues the steps so far before an event or a timer.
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
pub struct Run<'run, 'env> {
    recorder: &'run Recorder,
    on: UserStream<'run>,
    /// The slices that views of ours stand for. The views borrow from these, which do not move.
    written: RefCell<Vec<Rc<Written>>>,
    /// The contexts of held slices for which cudarc records no events yet.
    untracked: RefCell<SmallVec<[&'env CudaContext; 1]>>,
    /// Invariant, so that what is borrowed for `'env` comes from outside the closure.
    _held: PhantomData<&'env mut &'env ()>,
}

impl<'run, 'env> Run<'run, 'env> {
    #[track_caller]
    pub(super) fn begin(recorder: &'run Recorder, on: UserStream<'run>) -> Result<Self> {
        recorder.begin_run(on, std::panic::Location::caller())?;
        Ok(Self {
            recorder,
            on,
            written: RefCell::default(),
            untracked: RefCell::default(),
            _held: PhantomData,
        })
    }

    /// Queues the steps so far as one graph. No data depends on this: it only lets an event, a timer
    /// or a wait that does not go through this crate come after them.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails. The steps so far are then dropped.
    #[track_caller]
    pub fn flush(&self) -> Result<()> {
        let why = Why::here("`flush` was called");
        self.recorder.flush_for(why)?;
        // A scope inside this one, on the same stream, has taken the launches since it began.
        scope::flush(self.on, why)
    }

    /// Borrows one of cudarc's slices until the run ends, so that launches which read it can join
    /// the graph. Without the borrow it might be freed before the graph is queued.
    pub fn hold<T>(&self, slice: &'env CudaSlice<T>) {
        let slice = CudarcSlice::shared(&slice.as_view());
        self.watch(&slice);
        self.recorder.state().hold(slice.identity());
    }

    fn watch(&self, slice: &CudarcSlice<'env>) {
        let (context, untracked) = (&**slice.context(), &mut *self.untracked.borrow_mut());
        if !slice.is_tracked() && !untracked.iter().any(|&it| std::ptr::eq(it, context)) {
            untracked.push(context);
        }
    }

    /// [`hold`](Self::hold) for a slice that launches write. Use the view in its place. It is
    /// ordered like any buffer of ours, also in cudarc's copies and on other streams.
    ///
    /// If the slice is of another context, or cannot be waited for, each use of the view fails.
    #[must_use = "launches take this view in place of the slice"]
    pub fn hold_mut<T: DeviceRepr>(&self, slice: &'env mut CudaSlice<T>) -> DeviceViewMut<'_, T> {
        assert_fits_device::<T>();
        let (slice, on) = (CudarcSlice::exclusive(slice.as_view_mut()), self.on);
        self.watch(&slice);
        let (address, afterwards, failure) = match self.take_over(&slice) {
            Ok((address, afterwards)) => (address, afterwards, None),
            Err(error) => (0, Afterwards::default(), Some(error)),
        };
        let range = (address, slice.bytes());
        let allocation = DeviceAllocation::foreign(&self.recorder.memory, on, range, Owner::Slice);
        if let Some(error) = failure {
            // Every use meets this mark, which no flush takes back.
            let refuse: Flush = Arc::new(move || Err(Error::clone(&error)));
            allocation.tracker.mark(&refuse, on.key(), allocation.tracker.all, 0);
        }
        let mut written = self.written.borrow_mut();
        written.push(Rc::new((allocation, afterwards)));
        let allocation = &raw const written[written.len() - 1].0;
        // SAFETY: the allocation stays until the run ends, which this borrow of it cannot outlast. The
        // slice is borrowed exclusively for longer, and the view is the only way to its `T`s.
        unsafe {
            DeviceViewMut::new(Region::whole(&*allocation), by_name::<DeviceViewMut<'_, T>, T>())
        }
    }

    /// Orders the stream after the slice's earlier uses, and returns its address.
    fn take_over(&self, slice: &CudarcSlice<'_>) -> Result<(u64, Afterwards)> {
        let (memory, on) = (&self.recorder.memory, self.recorder.enter()?);
        memory.context().require(slice.context(), "the buffer")?;
        on.refuse_capture("`hold_mut`")?;
        let mut uses = SliceUses::new(on, None, &memory.pool);
        let (address, mut afterwards) = (uses.add(slice, true)?, uses.postpone()?);
        // Its own stream frees it, and cudarc waits for no event once the streams it counts are gone.
        if slice.context().is_event_tracking() && StreamKey::of(slice.home()) != on.key() {
            afterwards.homes.push(slice.home().clone());
        }
        Ok((address, afterwards))
    }

    pub(super) fn end(self) -> Result<()> {
        ManuallyDrop::new(self).finish()
    }

    /// Queues the last steps, and gives the slices back to cudarc behind all their uses.
    fn finish(&mut self) -> Result<()> {
        let mut finished = self.recorder.end_run();
        let written = std::mem::take(self.written.get_mut());
        for (allocation, afterwards) in written.into_iter().filter_map(Rc::into_inner) {
            let returned = self.recorder.enter().and_then(|on| {
                allocation.tracker.close();
                allocation.tracker.wait(Waiter::Stream(*on), allocation.tracker.all)?;
                afterwards.record(*on, on.key(), &self.recorder.memory.pool)
            });
            if returned.is_err() && allocation.address != 0 {
                // The slice may be freed next.
                _ = self.recorder.stream.context().synchronize();
            }
            finished = finished.and(returned);
        }
        // cudarc waits for all work as it begins to record events, but the steps were not queued then.
        let untracked = std::mem::take(self.untracked.get_mut());
        if untracked.iter().any(|context| context.is_managing_stream_synchronization()) {
            finished = finished.and(self.recorder.stream.synchronize().map_err(Error::from));
        }
        finished
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        // Calls made one by one would have been queued before the error or the panic.
        if let Err(error) = self.finish() {
            log::warn!("the last steps of a scope that ended early were not queued: {error}");
        }
    }
}

impl fmt::Debug for Run<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}

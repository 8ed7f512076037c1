//! Orders the uses of cudarc's slices: with cudarc's own events where it records them, and by hand
//! where it means to and does not.

use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::SmallVec;

use super::args::CudarcSlice;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Capture, Event, RawEvent, Relaxed, StreamKey, UserStream};
use crate::{Error, ErrorKind, Result};

/// The slices that a kernel or a graph is about to use on one stream.
pub(crate) struct SliceUses<'a> {
    on: UserStream<'a>,
    capturing: bool,
    /// cudarc waits as it makes a guard, and records as the guard drops.
    guards: SmallVec<[SyncOnDrop<'a>; 32]>,
    /// The own streams of the slices that need ordering by hand.
    homes: SmallVec<[&'a Arc<CudaStream>; 32]>,
    /// A slice whose own stream is the per-thread one may have been on any thread's. So each of our
    /// uses waits for one of the slice's events, and records it again.
    chained: SmallVec<[RawEvent; 32]>,
}

impl<'a> SliceUses<'a> {
    #[inline(always)]
    pub fn new(on: UserStream<'a>, capture: Option<Capture>) -> Self {
        Self {
            on,
            capturing: capture.is_some(),
            guards: SmallVec::new(),
            homes: SmallVec::new(),
            chained: SmallVec::new(),
        }
    }

    /// Has cudarc order the stream after the slice's earlier uses, and returns its address.
    #[inline]
    pub fn add(&mut self, slice: &CudarcSlice<'a>, writes: bool) -> Result<u64> {
        if slice.needs_manual_order(self.on) {
            let home = StreamKey::of(slice.home());
            self.homes.extend((home != self.on.key()).then(|| slice.home()));
            self.chained.extend(
                home.is_per_thread().then(|| slice.idle_event()).flatten().map(RawEvent::of),
            );
        }
        if !slice.is_tracked() {
            return Ok(slice.untracked_address());
        }
        if writes && matches!(slice, CudarcSlice::Shared(_)) {
            return Err(unknown_layout());
        }
        if self.capturing {
            return self.wait_outside_capture(slice, writes);
        }
        let (address, guard) = slice.device_ptr(self.on.cudarc, writes);
        self.guards.push(guard);
        Ok(address)
    }

    /// cudarc waits for events from before the capture, which would spoil it. So a stream outside
    /// the capture takes those waits, and the host waits for that.
    #[cold]
    fn wait_outside_capture(&self, slice: &CudarcSlice<'a>, writes: bool) -> Result<u64> {
        let (on, relaxed) = (*self.on, Relaxed::enter()?);
        let (context, outside) = (on.current.context().clone(), slice.context().new_stream()?);
        let (address, beside) = (slice.device_ptr(&outside, writes).0, on.current.stream(&outside));
        // An event from inside the capture has drawn the stream in, and it must be joined again.
        let ordered =
            context.parked_error(&outside).and_then(|()| match beside.is_capturing()? {
                true => on.wait_stream(beside),
                false => beside.synchronize(&relaxed),
            });
        RELEASES.post(context.id(), move |_, _| {
            let capturing = context.enter().and_then(|on| on.stream(&outside).is_capturing());
            if matches!(capturing, Ok(true)) { Progress::Later } else { Progress::Done }
        });
        ordered.map(|()| address)
    }

    /// Calls `queue`, and orders what it queues between the slices' earlier and later uses.
    #[inline]
    pub fn around(&mut self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        let (UserStream { cudarc, .. }, on, tracked) = (self.on, *self.on, !self.guards.is_empty());
        let parked_error = || if tracked { on.current.parked_error(cudarc) } else { Ok(()) };
        // A capture cannot wait for outside work, so the host does.
        let wait = |event: &RawEvent| match self.capturing {
            true => event.synchronize(&Relaxed::enter()?),
            false => on.wait_event(event),
        };
        for home in &self.homes {
            let event = Event::new(on.current)?;
            let recorded = on.current.stream(home).record_unless_capturing(&event)?;
            if recorded { wait(&event) } else { Err(home_is_capturing()) }?;
        }
        self.chained.iter().try_for_each(wait)?;
        parked_error()?;
        queue()?;
        self.guards.clear();
        if !self.capturing {
            self.homes.iter().try_for_each(|home| on.current.stream(home).wait_stream(on))?;
            self.chained.iter().try_for_each(|event| event.record(on))?;
        }
        parked_error()
    }

    /// Records nothing, for work that will be queued later.
    pub fn forget(&mut self) {
        self.guards.drain(..).for_each(std::mem::forget);
    }
}

fn home_is_capturing() -> Error {
    let message = "the stream of one of cudarc's slices is capturing, so it cannot be waited for";
    Error::new(ErrorKind::Capture, message)
}

#[cold]
fn unknown_layout() -> Error {
    let message = "a `&` of one of cudarc's slices cannot be ordered as written, since the layout of \
                   this build's `CudaView` is not recognised: pass a `&mut`, or an `In`";
    Error::new(ErrorKind::Unsupported, message)
}

//! Orders the uses of cudarc's slices: with cudarc's own events where it records them, and by hand
//! where it means to and does not.

use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::{Array, SmallVec};

use super::args::CudarcSlice;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Capture, Event, RawEvent, Relaxed, Stream, StreamKey, UserStream, lock};
use crate::memory::Pool;
use crate::{Error, ErrorKind, Result};

/// The slices that a kernel is about to use on one stream.
pub(crate) struct SliceUses<'a> {
    on: UserStream<'a>,
    capturing: bool,
    pool: &'a Pool,
    /// A slice whose own stream is the per-thread one may have been on any thread's. So each of our
    /// uses waits for one of the slice's events, and records it again.
    chained: SmallVec<[RawEvent; 32]>,
    afterwards: Afterwards,
}

/// Counts the times that reads were recorded, and makes them take turns.
static READS: Mutex<u64> = Mutex::new(0);

/// What lets the later uses of some slices wait for ours. The slices outlive it.
#[derive(Clone, Default)]
pub(crate) struct Afterwards {
    /// The events that cudarc's guards would record.
    reads: SmallVec<[RawEvent; 32]>,
    /// The events for writes of the same slices, as far as they are known.
    awaited: SmallVec<[RawEvent; 32]>,
    /// The count of [`READS`] before the stream waited for those.
    awaited_at: Option<u64>,
    writes: SmallVec<[RawEvent; 32]>,
    /// The own streams of the slices that need ordering by hand.
    pub homes: SmallVec<[Arc<CudaStream>; 4]>,
}

impl Afterwards {
    /// Call this once the work is queued `on` a stream, which is or stands for `user`.
    #[inline]
    pub fn record(&self, on: Stream<'_>, user: StreamKey, pool: &Pool) -> Result<()> {
        self.writes.iter().try_for_each(|event| event.record(on))?;
        self.homes.iter().try_for_each(|home| on.current.stream(home).wait_stream(on))?;
        if self.reads.is_empty() {
            return Ok(());
        }
        // cudarc has one event for a slice's readers, so ours must not replace an earlier one's.
        let (join, mut count) = (pool.join_stream(on.current, user)?, lock(&READS));
        let is_first = self.awaited_at == Some(*count) && self.awaited.len() == self.reads.len();
        *count += 1;
        if join.is_none() && is_first {
            // The event for writes serves as well, and the stream has just waited for that.
            return self.awaited.iter().try_for_each(|event| event.record(on));
        }
        join.map(|join| join.wait_stream(on)).transpose()?;
        let join = join.unwrap_or(on);
        self.reads
            .iter()
            .try_for_each(|event| join.wait_event(event).and_then(|()| event.record(join)))
    }

    pub fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.writes.is_empty() && self.homes.is_empty()
    }

    /// Takes over what `other` has to do, which is for later.
    pub fn merge(&mut self, other: Self) {
        fn add<A: Array<Item: PartialEq>>(all: &mut SmallVec<A>, new: SmallVec<A>) {
            for item in new {
                if !all.contains(&item) {
                    all.push(item);
                }
            }
        }
        add(&mut self.reads, other.reads);
        add(&mut self.writes, other.writes);
        add(&mut self.homes, other.homes);
    }
}

impl<'a> SliceUses<'a> {
    #[inline(always)]
    pub fn new(on: UserStream<'a>, capture: Option<Capture>, pool: &'a Pool) -> Self {
        // Written out, since `default` would be copied here, which takes 40 ns.
        Self {
            on,
            capturing: capture.is_some(),
            pool,
            chained: SmallVec::new(),
            afterwards: Afterwards {
                reads: SmallVec::new(),
                awaited: SmallVec::new(),
                awaited_at: None,
                writes: SmallVec::new(),
                homes: SmallVec::new(),
            },
        }
    }

    /// Orders the stream after the slice's earlier uses, and returns its address.
    #[inline]
    pub fn add(&mut self, slice: &CudarcSlice<'a>, writes: bool) -> Result<u64> {
        if slice.needs_manual_order(self.on) {
            let home = StreamKey::of(slice.home());
            self.afterwards.homes.extend((home != self.on.key()).then(|| slice.home().clone()));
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
        if !writes && self.afterwards.reads.is_empty() {
            self.afterwards.awaited_at = Some(*lock(&READS));
        }
        let Some((address, [read, write])) = slice.parts(self.on.cudarc) else {
            return Ok(self.wait_through_cudarc(slice, writes));
        };
        self.on.wait_event(&write)?;
        if writes {
            self.on.wait_event(&read)?;
            self.afterwards.writes.push(write);
        } else {
            self.afterwards.reads.push(read);
            self.afterwards.awaited.push(write);
        }
        Ok(address)
    }

    #[cold]
    fn wait_through_cudarc(&mut self, slice: &CudarcSlice<'a>, writes: bool) -> u64 {
        let (address, mut guard) = slice.device_ptr(self.on.cudarc, writes);
        if let SyncOnDrop::Record(parts) = &mut guard {
            let Afterwards { reads, writes: written, .. } = &mut self.afterwards;
            let events = if writes { written } else { reads };
            events.extend(parts.take().map(|(event, _)| RawEvent::of(event)));
        }
        address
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

    /// Completes the waits for the slices' earlier uses.
    #[inline]
    fn wait(&mut self) -> Result<()> {
        let (on, Afterwards { reads, writes, homes, .. }) = (*self.on, &mut self.afterwards);
        // A capture cannot wait for outside work, so the host does.
        let wait = |event: &RawEvent| match self.capturing {
            true => event.synchronize(&Relaxed::enter()?),
            false => on.wait_event(event),
        };
        for home in homes {
            let event = Event::new(on.current)?;
            let recorded = on.current.stream(home).record_unless_capturing(&event)?;
            if recorded { wait(&event) } else { Err(home_is_capturing()) }?;
        }
        self.chained.iter().try_for_each(wait)?;
        // After an error that it has parked, cudarc may have left out an event.
        if !reads.is_empty() || !writes.is_empty() {
            on.current.parked_error(self.on.cudarc)?;
        }
        if !self.chained.is_empty() {
            writes.append(&mut self.chained);
        }
        Ok(())
    }

    /// Calls `queue`, and orders what it queues between the slices' earlier and later uses.
    #[inline]
    pub fn around(&mut self, queue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.wait()?;
        // A library that fails may have queued some of its work.
        let queued = queue();
        if self.capturing {
            return queued;
        }
        queued.and(self.afterwards.record(*self.on, self.on.key(), self.pool))
    }

    /// [`around`](Self::around) for work that will be queued later.
    pub fn postpone(&mut self) -> Result<Afterwards> {
        self.wait().map(|()| std::mem::take(&mut self.afterwards))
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

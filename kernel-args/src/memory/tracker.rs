//! Orders the uses of device memory across streams, with events only where the stream changes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::SmallVec;

use super::lane::Lane;
use super::marks::Marks;
use super::uses::{Access, Uses};
use crate::driver::janitor::Progress;
use crate::driver::{Capture, Device, Event, Relaxed, Stream, StreamKey, lock};
use crate::{Error, ErrorKind, Result};

/// Past this many streams, those that have come and gone are weeded out.
const MANY_STREAMS: usize = 16;

pub(super) struct Tracker {
    /// The key of the one stream that needs no ordering, or 0.
    sole: AtomicUsize,
    uses: Mutex<Uses<Lane>>,
    marks: Marks,
}

/// The party that has to wait.
#[derive(Clone, Copy)]
enum Waiter<'a> {
    Stream(Stream<'a>),
    /// A capture may not wait for outside events, so the host does that in its place.
    Capture(Stream<'a>, Capture),
    Host,
}

impl<'a> Waiter<'a> {
    fn on(stream: Stream<'a>, capture: Option<Capture>) -> Self {
        capture.map_or(Self::Stream(stream), |capture| Self::Capture(stream, capture))
    }
}

impl Tracker {
    /// For memory that was just allocated on `stream`.
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        let (key, lane) = (StreamKey::of(stream), Lane::of(stream));
        Self {
            sole: AtomicUsize::new(key.0),
            uses: Mutex::new(Uses::new(key, lane)),
            marks: Marks::default(),
        }
    }

    #[inline]
    pub fn is_sole(&self, key: StreamKey) -> bool {
        self.sole.load(Ordering::Acquire) == key.0
    }

    /// Orders `stream` after the uses that conflict with `access`, and notes the new use.
    #[inline]
    pub fn acquire(
        &self,
        device: &Arc<Device>,
        stream: &Arc<CudaStream>,
        capture: Option<Capture>,
        access: Access,
    ) -> Result<()> {
        let key = StreamKey::of(stream);
        if self.is_sole(key) {
            return Ok(());
        }
        self.change_stream(
            device,
            Waiter::on(Stream::new(device, stream), capture),
            key,
            access,
            &|| Lane::of(stream),
        )
    }

    #[inline(never)]
    fn change_stream(
        &self,
        device: &Arc<Device>,
        waiter: Waiter<'_>,
        key: StreamKey,
        access: Access,
        lane: &dyn Fn() -> Lane,
    ) -> Result<()> {
        let mut uses = lock(&self.uses);
        let waited = self.wait(device, &uses, waiter, key, access.writes);
        // The use is noted even after a failure, since cudarc's work goes ahead after a fault.
        let ordered = waited.is_ok() && matches!(waiter, Waiter::Stream(_));
        let access = if ordered { access } else { access.partial() };
        let before = uses.len();
        uses.record(key, access, lane);
        if uses.len() > before.max(MANY_STREAMS) {
            weed(device, &mut uses, key);
        }
        if access.is_exclusive() {
            self.marks.clear(true);
        }
        let sole = uses.sole().filter(|_| self.marks.is_clear());
        self.sole.store(sole.map_or(0, |key| key.0), Ordering::Release);
        waited
    }

    fn wait(
        &self,
        device: &Arc<Device>,
        uses: &Uses<Lane>,
        waiter: Waiter<'_>,
        key: StreamKey,
        writes: bool,
    ) -> Result<()> {
        let mut lanes = uses.conflicts(key, writes).peekable();
        if lanes.peek().is_none() && self.marks.is_clear() {
            return Ok(());
        }
        let _relaxed = Relaxed::enter()?;
        for lane in lanes {
            let other = lane.stream(device);
            match (other.fence()?, waiter) {
                (Some(event), Waiter::Stream(stream)) => event.block(stream)?,
                (Some(event), _) => event.synchronize()?,
                (None, Waiter::Capture(stream, capture)) if other.capture()? == Some(capture) => {
                    stream.follow(other)?
                }
                (None, _) => return Err(out_of_reach()),
            }
        }
        self.marks.conflicts(Some(key), writes).try_for_each(|event| match waiter {
            Waiter::Stream(stream) => event.block(stream),
            _ => event.synchronize(),
        })
    }

    /// [`acquire`](Self::acquire) for cudarc's traits, whose stream may be of any context and may
    /// not be one that we can remember.
    pub fn lend<'a>(
        &'a self,
        device: &Arc<Device>,
        stream: &'a CudaStream,
        capture: Option<Capture>,
        access: Access,
    ) -> (SyncOnDrop<'a>, Result<()>) {
        let (key, ours) = (StreamKey::of(stream), device.owns(stream.context()));
        let waiter =
            if ours { Waiter::on(Stream::new(device, stream), capture) } else { Waiter::Host };
        if ours && self.is_sole(key) {
            return (SyncOnDrop::Sync(None), Ok(()));
        }
        let entered = device.enter();
        if ours && let Some(lane) = Lane::find(stream) {
            let waited = self.change_stream(device, waiter, key, access, &|| lane.clone());
            return (SyncOnDrop::Sync(None), entered.and(waited));
        }
        let uses = lock(&self.uses);
        // No lane has the key 0, so all that conflict are waited for, in any context.
        let waited =
            self.wait(device, &uses, waiter, if ours { key } else { StreamKey(0) }, access.writes);
        let left = device.leave_for(stream.context());
        let guard = if capture.is_some() {
            SyncOnDrop::Sync(None)
        } else {
            self.marks.guard(stream, access.writes)
        };
        self.sole.store(0, Ordering::Release);
        (guard, entered.and(waited).and(left))
    }

    /// Hands over the uses of memory that will get no more. Makes no driver call.
    pub fn retire(&mut self) -> LastUses {
        let lanes = lock(&self.uses).take_lanes().map(|lane| (lane, None)).collect();
        LastUses {
            sole: StreamKey(*self.sole.get_mut()),
            lanes,
            marks: std::mem::take(&mut self.marks),
        }
    }
}

/// Keeps the list short for a buffer that short-lived streams or threads keep using.
fn weed(device: &Arc<Device>, uses: &mut Uses<Lane>, keep: StreamKey) {
    let Ok(_relaxed) = Relaxed::enter() else { return };
    let mut per_thread = false;
    uses.forget(|lane, wrote| {
        let fold = !wrote && lane.key.is_per_thread() && lane.key != keep;
        per_thread |= fold;
        fold || lane.is_over(device)
    });
    if per_thread {
        // Waiting for the legacy stream covers them all.
        uses.record(StreamKey::LEGACY, Access { writes: false, whole: false }, || Lane::LEGACY);
    }
}

#[cold]
fn out_of_reach() -> Error {
    let message = "the buffer was last used on a stream that is capturing now, so this use cannot \
                   wait for that one: use the buffer on this stream before the capture begins";
    Error::new(ErrorKind::Capture, message)
}

/// What has to finish before dropped memory can be freed.
pub(super) struct LastUses {
    /// A free on this stream needs no waiting.
    pub sole: StreamKey,
    lanes: SmallVec<[(Lane, Option<Event>); 2]>,
    marks: Marks,
}

impl LastUses {
    /// Never blocks. The context is current and the thread is [`Relaxed`].
    pub fn progress(&mut self, device: &Arc<Device>) -> Progress {
        let mut overall = self.marks.progress();
        self.lanes.retain(|(lane, fence)| {
            let progress =
                match fence.take().map_or_else(|| lane.fence(device), |event| Ok(Some(event))) {
                    Ok(Some(event)) => {
                        // An event that fails is taken again next time.
                        let done = event.is_done();
                        *fence = done.is_ok().then_some(event);
                        Progress::of(done)
                    }
                    Ok(None) => Progress::Later,
                    Err(error) => Progress::of(Err(error)),
                };
            overall = overall.max(progress);
            progress != Progress::Done
        });
        overall
    }
}

//! Orders the uses of one allocation.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaStream, SyncOnDrop};
use smallvec::SmallVec;

use super::readers::Readers;
use super::stream_events::StreamEvents;
use super::timeline::{Timeline, Timelines, now};
use super::uses::{Access, OPEN, REPLAYED, Use, Uses};
use super::waiter::Waiter;
use crate::Result;
use crate::driver::deferred::Progress;
use crate::driver::{Capture, Current, Relaxed, StreamKey, UserStream, lock, seldom};

/// Past this many uses, the driver is asked which of them have finished.
const MANY_USES: usize = 16;

type Stamps = SmallVec<[(Arc<Timeline>, u64); 4]>;

/// One stream is the *owner*: that of the allocation, or of the last write to all of it. While no
/// other has a use, the owner's uses take no lock and only move two stamps.
#[repr(C)]
pub(crate) struct Tracker {
    /// The owner's key while it is the only stream, or the address of a scope on that stream while
    /// that has the only mark. Otherwise 0.
    sole: AtomicUsize,
    /// The stamps of the owner's uses from such times, which count for the whole allocation.
    last_write: AtomicU64,
    last_use: AtomicU64,
    /// A write to the whole allocation.
    pub all: Access,
    /// Never held across a driver call.
    state: Mutex<State>,
    readers: Readers,
    events: StreamEvents,
    pub timelines: Arc<Timelines>,
}

struct State {
    owner: Arc<Timeline>,
    uses: Uses<Arc<Timeline>>,
    marks: SmallVec<[Mark; 1]>,
    /// The streams of the [`Readers`], in their order.
    readers: Vec<Arc<Timeline>>,
}

/// Queues the steps that a scope has recorded, and [takes back](Tracker::unmark) their marks. Its
/// address stands for the scope.
pub(crate) type Flush = Arc<dyn Fn() -> Result<()> + Send + Sync>;

struct Mark {
    scope: Flush,
    stream: StreamKey,
    access: Access,
    /// What the scope calls the allocation.
    number: usize,
}

fn address_of(scope: &Flush) -> usize {
    Arc::as_ptr(scope).addr()
}

/// Moves a stamp forwards. It seldom has to, so this mostly only reads.
#[inline]
fn raise(stamp: &AtomicU64, to: u64) {
    if stamp.load(Ordering::Relaxed) < to {
        seldom();
        stamp.fetch_max(to, Ordering::Relaxed);
    }
}

impl Tracker {
    /// For memory whose allocation was just queued on the stream of `owner`.
    pub fn new(
        timelines: &Arc<Timelines>,
        owner: Arc<Timeline>,
        address: u64,
        bytes: usize,
    ) -> Self {
        Self {
            sole: AtomicUsize::new(owner.key.0),
            last_write: AtomicU64::new(now()),
            last_use: AtomicU64::new(now()),
            state: Mutex::new(State {
                owner,
                uses: Uses(SmallVec::new()),
                marks: SmallVec::new(),
                readers: Vec::new(),
            }),
            readers: Readers::default(),
            events: StreamEvents::default(),
            timelines: timelines.clone(),
            all: Access {
                start: address,
                end: address + bytes as u64,
                writes: true,
                unsplit: true,
            },
        }
    }

    /// Whether a use on this stream has nothing to wait for, and can be
    /// [stamped](Self::stamp_sole).
    #[inline]
    pub fn is_sole(&self, key: StreamKey) -> bool {
        self.sole.load(Ordering::Acquire) == key.0
    }

    /// Says that the allocation itself has finished, so that nothing waits for it.
    pub fn forget_allocation(&self) {
        [&self.last_write, &self.last_use].iter().for_each(|it| it.store(0, Ordering::Relaxed));
    }

    pub fn is_in_sequence(&self) -> bool {
        !lock(&self.state).marks.is_empty()
    }

    /// Whether a scope has a step that conflicts.
    pub fn is_marked(&self, access: Access) -> bool {
        lock(&self.state).marks.iter().any(|mark| mark.access.conflicts(access))
    }

    /// Notes the access of a scope's step, which has [waited](Self::wait). Returns the number of the
    /// scope's mark, which is `new` if it had none, and all that its steps do to the allocation.
    pub fn mark(
        &self,
        scope: &Flush,
        stream: StreamKey,
        access: Access,
        new: usize,
    ) -> (usize, Access) {
        let mut state = lock(&self.state);
        if let Some(mark) = state.marks.iter_mut().find(|mark| Arc::ptr_eq(&mark.scope, scope)) {
            mark.access = mark.access.union(access);
            return (mark.number, mark.access);
        }
        state.marks.push(Mark { scope: scope.clone(), stream, access, number: new });
        self.publish(&state);
        (new, access)
    }

    /// Flushes the scopes with a step that conflicts, but for the one at the address `own`.
    pub fn flush_marks(&self, access: Access, own: Option<usize>) -> Result<()> {
        let conflicts =
            |mark: &&Mark| mark.access.conflicts(access) && Some(address_of(&mark.scope)) != own;
        let scopes: SmallVec<[_; 1]> =
            lock(&self.state).marks.iter().filter(conflicts).map(|it| it.scope.clone()).collect();
        scopes.iter().try_for_each(|flush| flush())
    }

    /// Stamps a sequence's use if it was `queued`, and then takes back the mark of its `scope`.
    pub fn unmark(&self, scope: &Flush, queued: Option<(UserStream<'_>, Access)>) {
        let mut state = lock(&self.state);
        match queued {
            Some((on, access)) if self.has_only(&state, on.key()) => {
                self.stamp_sole(access.writes, now())
            }
            Some((on, access)) => {
                drop(state);
                self.stamp(on, None, access);
                state = lock(&self.state);
            }
            None => {}
        }
        state.marks.retain(|mark| !Arc::ptr_eq(&mark.scope, scope));
        self.publish(&state);
    }

    /// Whether this is the owner, and no other stream has a use.
    fn has_only(&self, state: &State, key: StreamKey) -> bool {
        state.owner.key == key
            && state.uses.0.is_empty()
            && state.readers.is_empty()
            && self.events.is_only_on(key)
    }

    fn publish(&self, state: &State) {
        let sole = match &state.marks[..] {
            [] if self.has_only(state, state.owner.key) => state.owner.key.0,
            [mark] if self.has_only(state, mark.stream) => address_of(&mark.scope),
            _ => 0,
        };
        self.sole.store(sole, Ordering::Release);
    }

    /// Whether no other stream has a use that may still be running.
    #[inline]
    pub fn is_only_on(&self, key: StreamKey) -> bool {
        self.is_sole(key) || self.others_are_done(key)
    }

    fn others_are_done(&self, key: StreamKey) -> bool {
        self.has_only(&lock(&self.state), key)
            || (self.stamps(Some(key), self.all).is_empty() && self.events.is_only_on(key))
    }

    /// Call this before queueing a use.
    #[inline]
    pub fn wait(&self, waiter: Waiter<'_>, access: Access) -> Result<()> {
        let sole = Some(self.sole.load(Ordering::Acquire));
        if sole == waiter.scope() || sole == waiter.key().map(|key| key.0) {
            return Ok(());
        }
        self.wait_for_others(waiter, access)
    }

    /// Whether a step of the scope at this address is known to have nothing to wait for.
    #[inline]
    pub fn is_ready_for_step(&self, stream: StreamKey, scope: usize) -> bool {
        [scope, stream.0].contains(&self.sole.load(Ordering::Acquire))
    }

    #[inline(never)]
    fn wait_for_others(&self, waiter: Waiter<'_>, access: Access) -> Result<()> {
        self.flush_marks(access, waiter.scope())?;
        let stamps = self.stamps(waiter.key(), access);
        if !stamps.is_empty() {
            let own = waiter.key().and_then(|key| self.timelines.find(key));
            for (other, stamp) in stamps {
                if !own.as_ref().is_some_and(|own| own.has_waited_for(&other, stamp)) {
                    own.as_ref().inspect(|_| self.timelines.expect_sharing());
                    waiter.wait(own.as_deref(), &other, stamp)?;
                }
            }
        }
        if self.events.conflicts(waiter.key(), access.writes).next().is_none() {
            return Ok(());
        }
        let relaxed = Relaxed::enter()?;
        if access.unsplit && !access.writes {
            self.events.forget_old_writes(&relaxed);
        }
        self.events.conflicts(waiter.key(), access.writes).try_for_each(|event| {
            waiter.key().inspect(|_| self.timelines.expect_sharing());
            waiter.wait_event(event.recorded(&relaxed)?)
        })
    }

    /// For each other stream, its last use that conflicts and is not known to have finished.
    fn stamps(&self, key: Option<StreamKey>, access: Access) -> Stamps {
        let state = &mut *lock(&self.state);
        if access.writes {
            self.retire_readers(state);
        }
        if access.unsplit {
            // An open write has borrowed the memory exclusively. Since this use can borrow it, that
            // borrow has ended, and the write is queued.
            _ = self.last_write.compare_exchange(OPEN, now(), Ordering::Relaxed, Ordering::Relaxed);
            let open = state.uses.0.iter_mut().filter(|it| it.access.writes && it.stamp == OPEN);
            open.for_each(|write| write.stamp = now());
        }
        let of_owner = if access.writes { &self.last_use } else { &self.last_write };
        let owner = (&state.owner, of_owner.load(Ordering::Relaxed));
        let others = state.uses.conflicts(key, access).map(|each| (&each.stream, each.stamp));
        let mut stamps = Stamps::new();
        for (stream, stamp) in others.chain((Some(state.owner.key) != key).then_some(owner)) {
            match stamps.iter_mut().find(|(known, _)| known.key == stream.key) {
                Some((_, last)) => *last = stamp.max(*last),
                None if stream.is_known_done(stamp) => {}
                None => stamps.push((stream.clone(), stamp)),
            }
        }
        stamps
    }

    /// Turns the [`Readers`] into ordinary uses, which a write waits for and which wait for it.
    fn retire_readers(&self, state: &mut State) {
        for (stream, stamp) in state.readers.drain(..).zip(self.readers.drain()) {
            let access = Access { writes: false, ..self.all };
            state.uses.add(Use { key: stream.key, stream, access, stamp });
        }
    }

    /// Notes a use that was just queued, on a stream that [was the only one](Self::is_sole).
    #[inline]
    pub fn stamp_sole(&self, writes: bool, stamp: u64) {
        raise(&self.last_use, stamp);
        if writes {
            raise(&self.last_write, stamp);
        }
    }

    /// Notes a use on a stream that is one of the [`Readers`], if it is such a read. Says whether it
    /// is, and so has nothing to wait for.
    #[inline]
    pub fn stamp_reader(&self, key: StreamKey, access: Access, stamp: u64) -> bool {
        self.reads_all(access) && self.readers.stamp(key, stamp)
    }

    #[inline]
    fn reads_all(&self, access: Access) -> bool {
        access == Access { writes: false, ..self.all }
    }

    /// Whether the stream reads all of the allocation again, and no write can still be queued: none
    /// that a scope has recorded, and none that a graph may replay.
    fn keeps_reading(&self, state: &State, key: StreamKey, access: Access) -> bool {
        self.reads_all(access)
            && state.marks.is_empty()
            && state.uses.0.iter().any(|old| old.key == key && old.access == access)
            && state.uses.conflicts(Some(key), access).all(|write| write.stamp < REPLAYED)
    }

    /// Notes a use that was just queued, behind a [wait](Self::wait).
    #[inline]
    pub fn stamp(&self, on: UserStream<'_>, capture: Option<Capture>, access: Access) {
        match capture {
            None if self.is_sole(on.key()) => self.stamp_sole(access.writes, now()),
            None => self.add(on.current, self.timelines.of(on), access, now()),
            Some(_) => self.add(
                on.current,
                self.timelines.of(on),
                Access { unsplit: false, ..access },
                REPLAYED,
            ),
        }
    }

    #[inline(never)]
    fn add(&self, current: Current<'_>, stream: Arc<Timeline>, access: Access, stamp: u64) {
        let (key, mut state) = (stream.key, lock(&self.state));
        let before = state.uses.0.len();
        if access.writes {
            self.retire_readers(&mut state);
        }
        if stamp != REPLAYED && self.has_only(&state, key) {
            self.stamp_sole(access.writes, stamp);
        } else if access.replaces(self.all) {
            state.uses.0.retain(|old| old.key == key && old.stamp == REPLAYED);
            state.owner = stream;
            self.last_write.store(stamp, Ordering::Relaxed);
            self.last_use.store(stamp, Ordering::Relaxed);
            self.events.clear(true);
        } else if stamp < REPLAYED && self.stamp_reader(key, access, stamp) {
            return;
        } else if stamp < REPLAYED
            && self.keeps_reading(&state, key, access)
            && self.readers.add(state.readers.len(), key, stamp)
        {
            state.readers.push(stream);
        } else {
            state.uses.0.retain(|old| !old.stream.is_known_done(old.stamp));
            state.uses.add(Use { key, stream, access, stamp });
        }
        self.publish(&state);
        // Short-lived streams come and go. The next use forgets those that are found done.
        if state.uses.0.len() > before.max(MANY_USES) {
            let uses = state.uses.0.clone();
            drop(state);
            let Ok(relaxed) = Relaxed::enter() else { return };
            for each in uses.iter().filter(|each| each.stamp < REPLAYED) {
                each.stream.progress(current, &relaxed, each.stamp);
            }
        }
    }

    /// Orders and notes a use that cudarc or a library is about to queue, on a stream of any
    /// context.
    pub fn for_cudarc<'a>(
        &'a self,
        current: Current<'_>,
        (stream, capture): (&'a CudaStream, Option<Capture>),
        access: Access,
    ) -> Result<SyncOnDrop<'a>> {
        let (on, ours) = (current.stream(stream), current.is(stream.context()));
        let needs_event = !ours || self.timelines.records(on.key());
        if !needs_event && capture.is_none() && self.is_sole(on.key()) {
            self.stamp_sole(access.writes, OPEN);
            return Ok(SyncOnDrop::Sync(None));
        }
        self.wait(if ours { Waiter::on(on, capture) } else { Waiter::Host(current) }, access)?;
        match (self.timelines.find(on.key()).filter(|_| ours), capture) {
            (Some(known), Some(_)) => {
                self.add(current, known, Access { unsplit: false, ..access }, REPLAYED)
            }
            (None, Some(_)) => {}
            (Some(known), None) if !needs_event => self.add(current, known, access, OPEN),
            (known, None) => {
                let guard = self.events.guard(stream, known.as_ref(), access.writes)?;
                self.publish(&lock(&self.state));
                return Ok(guard);
            }
        }
        Ok(SyncOnDrop::Sync(None))
    }

    /// Call this when nothing borrows the memory and no graph keeps it. Makes no driver call.
    #[inline]
    pub fn close(&self) {
        for stamp in [&self.last_write, &self.last_use] {
            if stamp.load(Ordering::Relaxed) == OPEN {
                stamp.store(now(), Ordering::Relaxed);
            }
        }
        if self.sole.load(Ordering::Acquire) == 0 {
            let uses = &mut lock(&self.state).uses.0;
            uses.iter_mut().for_each(|each| each.stamp = each.stamp.min(now()));
        }
    }

    /// Whether every use of [closed](Self::close) memory has finished. Never blocks. `busy` lists
    /// stamps that were just found unfinished, so that many allocations cost one query.
    pub fn progress(
        &self,
        current: Current<'_>,
        relaxed: &Relaxed,
        busy: &mut Vec<(StreamKey, u64)>,
    ) -> Progress {
        if self.is_in_sequence() {
            return Progress::Later;
        }
        for (stream, stamp) in self.stamps(None, self.all) {
            if busy.iter().any(|&(key, since)| key == stream.key && since <= stamp) {
                return Progress::Waiting;
            }
            match stream.progress(current, relaxed, stamp) {
                Progress::Done => {}
                Progress::Later => return Progress::Later,
                Progress::Waiting => {
                    busy.retain(|(key, _)| *key != stream.key);
                    busy.push((stream.key, stamp));
                    return Progress::Waiting;
                }
            }
        }
        self.events.progress(relaxed)
    }
}

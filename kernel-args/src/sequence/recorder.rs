//! Turns launches and the operations of buffers into steps.
//!
//! Any thread may flush a scope, so its state is behind a lock. Waiting for a buffer can flush
//! another scope, so that is done before the lock is taken.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use super::edges::Touch;
use super::library_cache::Outcome;
use super::state::State;
use super::steps::Step;
use crate::driver::{Config, ContextId, Deferred, HostPtr, StreamKey, UserStream, lock, thread_id};
use crate::launch::args::Place;
use crate::launch::resolve::{InArena, LARGEST_CACHED, Needs, Resolved};
use crate::launch::submit::{LaunchScope, by_itself};
use crate::launch::{Call, Callee, LibraryCall};
use crate::memory::{
    ARENA_BYTES, Access, DEVICE_ALIGN, DeviceAllocation, Memory, MemoryScope, Region, Unqueued,
    Waiter,
};
use crate::{Error, ErrorKind, Result};

/// Library calls may share a workspace, so they all count as writing this.
const WORKSPACE: Touch = (0, Access { start: 0, end: 1, writes: true, unsplit: true });

const CANNOT_WAIT: &str = "an argument cannot wait for the graph: it is a host output, a large \
                           host input, or one of cudarc's slices that is not held";

pub(super) struct Recorder {
    memory: Arc<Memory>,
    pub stream: Deferred<Arc<CudaStream>>,
    pub state: Mutex<State>,
    /// The thread that holds the state while a library's code runs, or 0.
    in_library: AtomicUsize,
    /// In a parallel run, the pool's count of drops when it began. Otherwise `u64::MAX`.
    rotation: AtomicU64,
}

impl Recorder {
    pub fn new(memory: &Arc<Memory>, stream: &Arc<CudaStream>) -> Arc<Self> {
        Arc::new(Self {
            memory: memory.clone(),
            stream: Deferred::new(ContextId::of(stream.context()), stream.clone()),
            state: Mutex::new(State::new()),
            in_library: AtomicUsize::new(0),
            rotation: AtomicU64::new(u64::MAX),
        })
    }

    pub fn enter(&self) -> Result<UserStream<'_>> {
        self.memory.context().enter_stream(&self.stream)
    }

    pub fn begin_run(self: &Arc<Self>, on: UserStream<'_>, as_scope: bool) {
        let mut state = lock(&self.state);
        (state.stream, state.scope) = (on.key(), as_scope.then(|| self.clone() as _));
        let rotation = state.plan.edges.as_ref().map_or(u64::MAX, |_| self.memory.pool.drops());
        self.rotation.store(rotation, Ordering::Relaxed);
    }

    pub fn end_run(&self) {
        lock(&self.state).end_run(&self.memory);
    }

    pub fn state(&self) -> Result<MutexGuard<'_, State>> {
        let holder = self.in_library.load(Ordering::Relaxed);
        if holder != 0 && holder == thread_id() {
            let message = "the closure of a library call used the sequence, or a buffer that is \
                           not among its arguments";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(lock(&self.state))
    }

    /// The state, with `room` in its last arena. `None` if staging has no chunk to give.
    #[inline]
    fn state_with_room(
        &self,
        on: UserStream<'_>,
        room: usize,
    ) -> Result<Option<MutexGuard<'_, State>>> {
        let mut state = self.state()?;
        // A full arena cannot start over: it holds the inputs of steps that are not queued yet.
        if room > 0 && state.memory.arenas.last().is_none_or(|arena| arena.room() < room) {
            // Room for as much as last time, so that one mostly suffices.
            let wanted = room.max(state.memory.input_bytes[1]).min(ARENA_BYTES);
            drop(state);
            let Some(arena) = self.memory.arenas.take(on, wanted)? else { return Ok(None) };
            state = self.state()?;
            state.memory.arenas.push(arena.detach());
        }
        state.memory.input_bytes[0] += room;
        Ok(Some(state))
    }

    pub fn flush(&self) -> Result<()> {
        let mut state = self.state()?;
        let flushed = self.flush_state(&mut state);
        state.failure.take().map_or(flushed, Err)
    }

    fn flush_state(&self, state: &mut State) -> Result<()> {
        if state.plan.len() == 0 {
            return state.clear(&self.memory, None);
        }
        // Another thread cannot name the per-thread stream. The legacy stream follows what that
        // has queued, and comes before what it queues next.
        let is_elsewhere = StreamKey::of(&self.stream) != state.stream;
        let legacy = is_elsewhere.then(|| self.stream.context().default_stream());
        let entered = self.memory.context().enter_stream(legacy.as_ref().unwrap_or(&self.stream));
        match entered.and_then(|on| on.refuse_capture("the run of a `Sequence`").map(|()| on)) {
            Ok(on) => state.queue(&self.memory, on),
            // A scope's steps can be queued when the capture has ended.
            Err(error) if error.kind() == ErrorKind::Capture && state.scope.is_some() => Err(error),
            Err(error) => state.clear(&self.memory, None).and(Err(error)),
        }
    }

    /// Adds a step, and queues the part if it is full.
    #[inline]
    fn push(&self, state: &mut State, step: Step, touches: &[Touch]) -> Result<()> {
        state.plan.push(step, touches);
        if state.is_part_full() { self.flush_state(state) } else { Ok(()) }
    }

    fn waiter<'a>(&self, on: UserStream<'a>) -> Waiter<'a> {
        Waiter::Step(*on, std::ptr::from_ref(self).addr())
    }

    /// Records the call if it can wait for the graph, and else flushes and queues it by itself.
    #[inline]
    pub fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>, in_scope: bool) -> Result<()> {
        let Err(reason) = self.record(call, on, in_scope)? else { return Ok(()) };
        self.flush()?;
        let mut state = self.state()?;
        let State { libraries, stats, .. } = &mut *state;
        match call.callee {
            Callee::Kernel(..) => stats.direct_launches += 1,
            Callee::Library(library) => libraries.note_direct(library, reason, stats),
        }
        state.earlier_steps += 1;
        drop(state);
        by_itself(call, on)
    }

    /// The inner error is the reason why the call cannot join.
    #[inline]
    fn record(
        &self,
        call: &mut Call<'_>,
        on: UserStream<'_>,
        in_scope: bool,
    ) -> Result<Result<(), &'static str>> {
        let needs = Needs::of(call, InArena::Inputs)?;
        let has_no_node = matches!(call.callee, Callee::Kernel(_, Config { attributes, .. })
            if attributes.priority.is_some() || attributes.cooperative || (attributes.programmatic && !in_scope));
        if has_no_node || (needs.temporary_bytes > 0 && needs.copies(call)) {
            return Ok(Err(CANNOT_WAIT));
        }
        if in_scope {
            call.wait(self.waiter(on))?;
        }
        let scratch = match self.scratch(on, needs.temporary_bytes, in_scope) {
            // The memory of the steps so far may be all that is missing.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(Err(CANNOT_WAIT)),
            scratch => scratch?,
        };
        let Some(mut state) = self.state_with_room(on, needs.arena_bytes)? else {
            return Ok(Err(CANNOT_WAIT));
        };
        let (state, mut touches) = (&mut *state, SmallVec::<[Touch; 32]>::new());
        let mut arena = if needs.arena_bytes > 0 { state.memory.arenas.pop() } else { None };
        let supplied = (arena.as_deref_mut(), scratch.as_ref().map_or(0, |it| it.address));
        let found = Resolved::with(call, &needs, (on, None), supplied, |resolved, _| {
            resolved.slices.forget();
            for argument in resolved.arguments.iter().filter(|it| it.source.bytes > 0) {
                touches.push(match &argument.source.place {
                    Place::Ours(region) => state.touch(
                        region.allocation,
                        region.access(argument.source.direction.writes()),
                        on,
                    ),
                    Place::Cudarc(slice) => {
                        match state.memory.touch_held(slice.identity(), argument.access()) {
                            Some(touch) => touch,
                            None => return Ok(None),
                        }
                    }
                    _ => continue,
                });
            }
            Ok(Some(resolved.zeroed.clone()))
        });
        state.memory.arenas.extend(arena);
        let Some(zeroed) = found? else { return Ok(Err(CANNOT_WAIT)) };
        let step = match call.callee {
            Callee::Kernel(kernel, &config) => Step::Kernel {
                kernel: kernel.clone(),
                config,
                params: state.plan.store(call.params),
            },
            Callee::Library(library) => match self.capture(state, on, library, call.params)? {
                Outcome::Joins(captured) => {
                    touches.push(WORKSPACE);
                    Step::Library(captured)
                }
                Outcome::Direct(reason) => return Ok(Err(reason)),
                Outcome::Done => return Ok(Ok(())),
            },
        };
        if let Some(scratch) = &scratch {
            let touch = state.touch(scratch, scratch.tracker.all, on);
            touches.push(touch);
            if !zeroed.is_empty() {
                let (to, bytes) = (zeroed.start, (zeroed.end - zeroed.start) as usize);
                state.plan.push(Step::Zero { to, bytes }, &[touch]);
            }
        }
        self.push(state, step, &touches).map(Ok)
    }

    fn capture(
        &self,
        state: &mut State,
        on: UserStream<'_>,
        library: &LibraryCall<'_>,
        params: &[u8],
    ) -> Result<Outcome> {
        self.in_library.store(thread_id(), Ordering::Relaxed);
        let stream = (on, &*self.memory.pool.timelines);
        let outcome = state.libraries.find(stream, (library, params), state.run, &mut state.stats);
        self.in_library.store(0, Ordering::Relaxed);
        outcome
    }

    #[inline]
    fn scratch(
        &self,
        on: UserStream<'_>,
        bytes: usize,
        in_scope: bool,
    ) -> Result<Option<Arc<DeviceAllocation>>> {
        if bytes == 0 {
            return Ok(None);
        }
        let new = || {
            DeviceAllocation::rotating(&self.memory.pool, on, bytes, self.rotation()).map(Arc::new)
        };
        if in_scope {
            let scratch = new()?;
            return scratch
                .tracker
                .wait(self.waiter(on), scratch.tracker.all)
                .map(|()| Some(scratch));
        }
        let last = self.state()?.scratch.take().filter(|scratch| scratch.bytes >= bytes);
        let scratch = last.map_or_else(new, Ok)?;
        Ok(Some(self.state()?.scratch.insert(scratch).clone()))
    }
}

impl Unqueued for Recorder {
    fn flush(&self) -> Result<()> {
        let mut state = self.state()?;
        let flushed = self.flush_state(&mut state);
        flushed.inspect_err(|error| {
            if state.plan.len() == 0 {
                state.failure = Some(error.clone())
            }
        })
    }
}

impl LaunchScope for Recorder {
    fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
        self.launch(call, on, true)
    }
}

impl MemoryScope for Recorder {
    fn flush(&self) -> Result<()> {
        self.flush()
    }

    fn zero(&self, on: UserStream<'_>, to: Region<'_>) -> Result<()> {
        to.wait(self.waiter(on), true)?;
        let mut state = self.state()?;
        let touch = state.touch(to.allocation, to.access(true), on);
        self.push(&mut state, Step::Zero { to: to.address, bytes: to.bytes }, &[touch])
    }

    fn copy(&self, on: UserStream<'_>, to: Region<'_>, from: Region<'_>) -> Result<()> {
        let uses = [(to, true), (from, false)];
        uses.iter().try_for_each(|(region, writes)| region.wait(self.waiter(on), *writes))?;
        let mut state = self.state()?;
        let touches =
            uses.map(|(region, writes)| state.touch(region.allocation, region.access(writes), on));
        self.push(
            &mut state,
            Step::Copy { to: to.address, from: from.address, bytes: to.bytes },
            &touches,
        )
    }

    unsafe fn upload(
        &self,
        on: UserStream<'_>,
        to: Region<'_>,
        host: HostPtr,
        dense: bool,
    ) -> Result<bool> {
        to.wait(self.waiter(on), true)?;
        let (bytes, room) = (to.bytes, to.bytes.next_multiple_of(DEVICE_ALIGN));
        let Some(mut state) = self.state_with_room(on, room)? else { return Ok(false) };
        let arena = state.memory.arenas.last_mut().expect("it has room");
        // SAFETY: the host range is valid for reading, and dense bytes are all initialised.
        let from = unsafe {
            match dense && bytes <= LARGEST_CACHED {
                true => arena.put_cached(std::slice::from_raw_parts(host.get(), bytes)),
                false => arena.put(host, bytes),
            }
        };
        let touch = state.touch(to.allocation, to.access(true), on);
        self.push(&mut state, Step::Copy { to: to.address, from, bytes }, &[touch]).map(|()| true)
    }

    fn rotation(&self) -> Option<u64> {
        Some(self.rotation.load(Ordering::Relaxed)).filter(|&drops| drops != u64::MAX)
    }
}

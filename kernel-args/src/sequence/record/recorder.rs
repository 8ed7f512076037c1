//! What a sequence shares with the buffers and threads that can flush it.

use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use cudarc::driver::CudaStream;

use super::state::State;
use crate::call::scope::Why;
use crate::call::{Call, Callee};
use crate::driver::{ContextId, Deferred, StreamKey, UserStream, lock};
use crate::memory::{ARENA_BYTES, Flush, Memory, Reuse, Waiter};
use crate::{ErrorKind, Result};

const WHAT: &str = "the run of a `Sequence`";

pub(crate) struct Recorder {
    pub stream: Deferred<Arc<CudaStream>>,
    state: Mutex<State>,
    /// The address that stands for this scope in the marks on buffers.
    pub(super) id: usize,
    /// In a parallel run, the pool's count of drops when it began. Otherwise `u64::MAX`.
    rotation: AtomicU64,
    /// Whether the run is [paused](super::pause) and has no step yet, and its launches meanwhile.
    /// Only its own thread uses them.
    is_paused: AtomicBool,
    unrecorded: AtomicU64,
    pub memory: Arc<Memory>,
}

impl Recorder {
    pub fn new(memory: &Arc<Memory>, stream: &Arc<CudaStream>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let scope: Flush =
                Arc::new(move || this.upgrade().map_or(Ok(()), |it| it.flush_for_buffer()));
            Self {
                stream: Deferred::new(ContextId::of(stream.context()), stream.clone()),
                id: Arc::as_ptr(&scope).addr(),
                state: Mutex::new(State::new(scope, memory)),
                rotation: AtomicU64::new(u64::MAX),
                is_paused: AtomicBool::new(false),
                unrecorded: AtomicU64::new(0),
                memory: memory.clone(),
            }
        })
    }

    pub fn enter(&self) -> Result<UserStream<'_>> {
        self.memory.context().enter_stream(&self.stream)
    }

    #[inline]
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn begin_run(&self, on: UserStream<'_>, caller: &'static Location<'static>) -> Result<()> {
        on.refuse_capture(WHAT)?;
        let state = &mut *self.state();
        let is_chain = state.trial.as_mut().map_or(Ok(true), |it| it.begin_run(state.run, *on))?;
        (state.stream, state.caller, state.is_parallel) = (on.key(), caller, !is_chain);
        let rotation = if is_chain { u64::MAX } else { self.memory.pool.drops() };
        self.rotation.store(rotation, Ordering::Relaxed);
        let is_paused = state.pause.covers(state.run, &state.stats) && state.picture.is_none();
        self.is_paused.store(is_paused, Ordering::Relaxed);
        self.unrecorded.store(0, Ordering::Relaxed);
        Ok(())
    }

    /// Whether the call is a launch that goes to the stream unrecorded. Any other ends the pause
    /// for this run.
    #[inline]
    pub(super) fn passes(&self, call: &Call<'_>) -> bool {
        let order = Ordering::Relaxed;
        let passes = self.is_paused.load(order) && matches!(call.callee, Callee::Kernel(..));
        self.is_paused.store(passes, order);
        if passes {
            self.unrecorded.store(self.unrecorded.load(order) + 1, order);
        }
        passes
    }

    /// Queues the last steps, and ends the run whether that works or not.
    pub fn end_run(&self) -> Result<()> {
        let state = &mut *self.state();
        state.stats.plain_launches += self.unrecorded.load(Ordering::Relaxed);
        let queued = self.flush_state(state).and_then(|()| {
            let on = self.enter()?;
            state.trial.as_mut().map_or(Ok(()), |trial| trial.end_run(state.run, *on))?;
            state.sites.end_run(on.current, state.run)
        });
        let queued = state.failure.take().map_or(queued, Err);
        state.end_run(&self.memory);
        queued
    }

    /// The state, with `room` in its last arena. `None` if staging has no chunk to give.
    #[inline]
    pub(super) fn state_with_room(
        &self,
        on: UserStream<'_>,
        room: usize,
    ) -> Result<Option<MutexGuard<'_, State>>> {
        let mut state = self.state();
        // A full arena cannot start over: it holds the inputs of steps that are not queued yet.
        if room > 0 && state.memory.arenas.last().is_none_or(|arena| arena.room() < room) {
            // Room for as much as last time, so that one mostly suffices.
            let wanted = room.max(state.memory.input_bytes[1]).min(ARENA_BYTES);
            drop(state);
            let Some(arena) = self.memory.arenas.take(on, wanted)? else { return Ok(None) };
            state = self.state();
            state.memory.arenas.push(arena.detach());
        }
        state.memory.input_bytes[0] += room;
        Ok(Some(state))
    }

    /// Queues the steps so far. A failure that has dropped them also fails the run.
    pub fn flush_for(&self, why: Why) -> Result<()> {
        let state = &mut *self.state();
        if state.plan.len() > 0 {
            state.note_cut(why);
            state.picture.iter_mut().for_each(|it| it.note_cut(Some(why)));
        }
        let flushed = self.flush_state(state);
        if let (Err(error), true) = (&flushed, state.is_empty()) {
            state.failure = Some(error.clone());
        }
        flushed
    }

    fn flush_for_buffer(&self) -> Result<()> {
        let caller = self.state().caller;
        self.flush_for(Why(caller, "one of its buffers was needed outside the graph"))
    }

    pub(super) fn flush_state(&self, state: &mut State) -> Result<()> {
        if state.is_empty() {
            return state.clear(&self.memory, None);
        }
        // Another thread cannot name the per-thread stream. The legacy stream follows what that
        // has queued, and comes before what it queues next.
        let is_elsewhere = StreamKey::of(&self.stream) != state.stream;
        let legacy = is_elsewhere.then(|| self.stream.context().default_stream());
        let entered = self.memory.context().enter_stream(legacy.as_ref().unwrap_or(&self.stream));
        let is_free = |on: UserStream<'_>| {
            state.capturing.as_ref().map_or_else(|| on.refuse_capture(WHAT), |_| Ok(()))
        };
        match entered.and_then(|on| is_free(on).map(|()| on)) {
            Ok(on) => state.queue(&self.memory, on),
            // The steps can be queued when the user's capture has ended.
            Err(error) if error.kind() == ErrorKind::Capture => Err(error),
            Err(error) => state.clear(&self.memory, None).and(Err(error)),
        }
    }

    /// Call this after pushing a call's steps.
    #[inline]
    pub(super) fn count(&self, state: &mut State, cost: usize) -> Result<()> {
        if state.count(cost) { self.flush_full(state) } else { Ok(()) }
    }

    #[inline(never)]
    fn flush_full(&self, state: &mut State) -> Result<()> {
        state.picture.iter_mut().for_each(|it| it.note_cut(None));
        self.flush_state(state)
    }

    pub(super) fn waiter<'a>(&self, on: UserStream<'a>) -> Waiter<'a> {
        Waiter::Step(*on, self.id)
    }

    pub(super) fn rotation(&self) -> Reuse {
        match self.rotation.load(Ordering::Relaxed) {
            u64::MAX => Reuse::AtOnce,
            since => Reuse::InTurn { since },
        }
    }
}

//! What a sequence shares with the buffers and threads that can flush it.
//!
//! Any thread may flush a scope, so its state is behind a lock. Waiting for a buffer can flush
//! another scope, so that is done before the lock is taken.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use cudarc::driver::CudaStream;

use super::state::State;
use crate::call::LibraryCall;
use crate::driver::{ContextId, Deferred, StreamKey, UserStream, lock, thread_id};
use crate::memory::{ARENA_BYTES, Flush, Memory, Reuse, Waiter};
use crate::sequence::capture::cache::Outcome;
use crate::{Error, ErrorKind, Result};

pub(crate) struct Recorder {
    pub memory: Arc<Memory>,
    pub stream: Deferred<Arc<CudaStream>>,
    pub state: Mutex<State>,
    /// The address of the state's `scope`.
    id: usize,
    /// The thread that holds the state while a library's code runs, or 0.
    in_library: AtomicUsize,
    /// In a parallel run, the pool's count of drops when it began. Otherwise `u64::MAX`.
    rotation: AtomicU64,
}

impl Recorder {
    pub fn new(memory: &Arc<Memory>, stream: &Arc<CudaStream>) -> Arc<Self> {
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = this.clone();
            let scope: Flush =
                Arc::new(move || this.upgrade().map_or(Ok(()), |it| it.flush_for_buffer()));
            Self {
                memory: memory.clone(),
                stream: Deferred::new(ContextId::of(stream.context()), stream.clone()),
                id: Arc::as_ptr(&scope).addr(),
                state: Mutex::new(State::new(scope)),
                in_library: AtomicUsize::new(0),
                rotation: AtomicU64::new(u64::MAX),
            }
        })
    }

    pub fn enter(&self) -> Result<UserStream<'_>> {
        self.memory.context().enter_stream(&self.stream)
    }

    pub fn begin_run(&self, on: UserStream<'_>) {
        let mut state = lock(&self.state);
        state.stream = on.key();
        let rotation = state.order.as_ref().map_or(u64::MAX, |_| self.memory.pool.drops());
        self.rotation.store(rotation, Ordering::Relaxed);
    }

    pub fn end_run(&self) {
        lock(&self.state).end_run(&self.memory);
    }

    #[inline]
    pub fn state(&self) -> Result<MutexGuard<'_, State>> {
        let holder = self.in_library.load(Ordering::Relaxed);
        if holder != 0 && holder == thread_id() {
            return Err(used_in_library_call());
        }
        Ok(lock(&self.state))
    }

    /// The state, with `room` in its last arena. `None` if staging has no chunk to give.
    #[inline]
    pub fn state_with_room(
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
            Err(error) if error.kind() == ErrorKind::Capture => Err(error),
            Err(error) => state.clear(&self.memory, None).and(Err(error)),
        }
    }

    /// Call this after pushing a step.
    #[inline]
    pub fn flush_if_full(&self, state: &mut State) -> Result<()> {
        if state.is_part_full() { self.flush_state(state) } else { Ok(()) }
    }

    pub fn waiter<'a>(&self, on: UserStream<'a>) -> Waiter<'a> {
        Waiter::Step(*on, self.id)
    }

    pub fn reuse(&self) -> Reuse {
        match self.rotation.load(Ordering::Relaxed) {
            u64::MAX => Reuse::AtOnce,
            since => Reuse::InTurn { since },
        }
    }

    /// Finds or makes the capture of a library call, which runs the user's code under the lock.
    pub fn capture(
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
}

#[cold]
fn used_in_library_call() -> Error {
    let message = "the closure of a library call used the sequence, or a buffer that is not among \
                   its arguments";
    Error::new(ErrorKind::Capture, message)
}

impl Recorder {
    fn flush_for_buffer(&self) -> Result<()> {
        let mut state = self.state()?;
        let flushed = self.flush_state(&mut state);
        flushed.inspect_err(|error| {
            if state.plan.len() == 0 {
                state.failure = Some(error.clone())
            }
        })
    }
}

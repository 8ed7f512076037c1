//! Turns a call into a step, or says why it cannot wait for the graph.

use std::sync::MutexGuard;

use super::recorder::Recorder;
use super::state::State;
use super::unseen;
use crate::call::args::Place;
use crate::call::resolve::{self, Resolved};
use crate::call::scope::{Otherwise, Scope, Went, Why};
use crate::call::{Call, Callee, InArena, LibraryCall, Needs, Pointer};
use crate::driver::UserStream;
use crate::memory::{DeviceAllocation, Region, Reuse};
use crate::{ErrorKind, Result};

const GUARDED: &str = "guard mode runs each call by itself";
const LOGGED: &str = "the log waits for its values";
const NO_NODE: &str = "it is a cooperative launch, or has a priority";
const ON_HOST: &str = "it has a host output, a `PinnedBuffer` or a large host input";
const NOT_HELD: &str = "it has one of cudarc's slices that the run does not hold for that use";
const NO_ROOM: &str = "memory or staging ran out";

/// The inner error is the reason why a call cannot join.
pub(super) type Joined<T = ()> = Result<Result<T, &'static str>>;

impl Scope for Recorder {
    fn take(&self, call: &mut Call<'_>, on: &UserStream<'_>, otherwise: Otherwise) -> Result<Went> {
        let joined = match otherwise {
            Otherwise::Stream if self.passes(call) => return Ok(Went::Stream),
            Otherwise::Stream => self.record(call, on)?,
            Otherwise::Guard => Err(GUARDED),
            Otherwise::Values => Err(LOGGED),
            Otherwise::Capture => return Ok(Went::Capture),
        };
        let Err(reason) = joined else { return Ok(Went::Graph) };
        self.note_direct(call, reason).map(|()| Went::OutsideGraph(reason))
    }

    fn lend(&self, region: Region<'_>, _writes: bool, why: Why) -> bool {
        // Programs take their outputs' addresses from `device_ptr` too, so any use may be a write.
        // The tracker would flush too, but it does not know the place. It meets any failure again.
        if region.allocation.tracker.is_marked(region.access(true)) {
            _ = self.flush_for(why);
        }
        false
    }

    fn flush(&self, why: Why) -> Result<()> {
        self.flush_for(why)
    }

    fn reuse(&self) -> Reuse {
        self.rotation()
    }
}

impl Recorder {
    #[inline(never)]
    fn note_direct(&self, call: &Call<'_>, reason: &'static str) -> Result<()> {
        let mut state = self.state();
        state.count(1);
        self.flush_state(&mut state)?;
        let is_new = state.note_cut(Why(call.caller, reason));
        match call.callee {
            Callee::Kernel(..) => state.stats.direct_launches += 1,
            Callee::Library(library) => {
                state.stats.direct_library_calls += 1;
                state.stats.direct_library_reason = Some(reason);
                drop(state);
                if is_new {
                    let subject = LibraryCall::subject(library.launcher, &library.layout);
                    log::warn!("the {subject} at {} runs outside the graph: {reason}", call.caller);
                }
            }
            Callee::Zero | Callee::Copy => {}
        }
        Ok(())
    }

    #[inline]
    fn record(&self, call: &mut Call<'_>, on: &UserStream<'_>) -> Joined {
        if let Some(reason) = unseen::by_callee(call, on.current)? {
            return Ok(Err(reason));
        }
        match call.callee {
            Callee::Library(library) => return self.record_library(call, library, *on),
            Callee::Kernel(_, config)
                if config.attributes.priority.is_some() || config.attributes.cooperative =>
            {
                return Ok(Err(NO_NODE));
            }
            _ => {}
        }
        let (mut state, scratch) = match self.resolve(call, on)? {
            Ok(resolved) => resolved,
            Err(reason) => return Ok(Err(reason)),
        };
        state.touch_all(call, scratch.as_ref());
        let bytes = || call.pointers[0].source.bytes;
        match call.callee {
            Callee::Kernel(kernel, config) => state.plan.push_kernel(kernel, config, call.params),
            Callee::Zero => state.plan.push_fill(call.address(0), 0, bytes()),
            _ => {
                let is_ordinary = call.regions().all(|(it, _)| it.allocation.owner.is_none());
                state.plan.push_copy(call.address(0), call.address(1), bytes(), is_ordinary)
            }
        }
        self.count(&mut state, 1).map(Ok)
    }

    /// Waits for the call's memory and gives its pointers their addresses. Returns the state, whose
    /// last arena has the host inputs, and the scratch space.
    #[inline(always)]
    pub(super) fn resolve(
        &self,
        call: &mut Call<'_>,
        on: &UserStream<'_>,
    ) -> Joined<(MutexGuard<'_, State>, Option<DeviceAllocation>)> {
        let (key, mut ours) = (on.key(), 0);
        let rest = resolve::in_place(call, on, |region, _| {
            ours += 1;
            region.allocation.tracker.is_ready_for_step(key, self.id)
                && unseen::in_region(region, key).is_none()
        })?;
        if rest.is_some() && ours == call.pointers.len() {
            return Ok(Ok((self.state(), None)));
        }
        self.resolve_all(call, *on)
    }

    #[inline(never)]
    fn resolve_all(
        &self,
        call: &mut Call<'_>,
        on: UserStream<'_>,
    ) -> Joined<(MutexGuard<'_, State>, Option<DeviceAllocation>)> {
        if let Some(reason) = unseen::by_others(call, on.key()) {
            return Ok(Err(reason));
        }
        let needs = Needs::of(call, InArena::Inputs)?;
        if needs.temporary_bytes > 0 && needs.copies(call) {
            return Ok(Err(ON_HOST));
        }
        let is_not_held = |it: &Pointer<'_>| match &it.source.place {
            Place::Cudarc(slice) if it.source.bytes > 0 => {
                it.source.direction.writes()
                    || !self.state().memory.held.contains(&slice.identity())
            }
            _ => false,
        };
        if call.pointers.iter().any(is_not_held) {
            return Ok(Err(NOT_HELD));
        }
        call.wait(self.waiter(on))?;
        let scratch = match self.scratch(on, needs.temporary_bytes) {
            // The memory of the steps so far may be all that is missing.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(Err(NO_ROOM)),
            scratch => scratch?,
        };
        let Some(mut state) = self.state_with_room(on, needs.arena_bytes)? else {
            return Ok(Err(NO_ROOM));
        };
        let arena = state.memory.arenas.last_mut().filter(|_| needs.arena_bytes > 0);
        let supplied = (arena.map(Box::as_mut), scratch.as_ref().map_or(0, |it| it.address));
        let (slices, [zeroed, _]) = Resolved::with(call, &needs, (on, None), supplied, |it, _| {
            Ok((it.slices.postpone()?, it.zeroed.clone()))
        })?;
        state.memory.slices.merge(slices);
        if let Some(scratch) = scratch.as_ref().filter(|_| !zeroed.is_empty()) {
            state.touch(scratch.block(), scratch.tracker.all);
            state.plan.push_fill(zeroed.start, 0, (zeroed.end - zeroed.start) as usize);
        }
        Ok(Ok((state, scratch)))
    }

    fn scratch(&self, on: UserStream<'_>, bytes: usize) -> Result<Option<DeviceAllocation>> {
        if bytes == 0 {
            return Ok(None);
        }
        let scratch = DeviceAllocation::reusing(&self.memory.pool, on, bytes, self.rotation())?;
        scratch.tracker.wait(self.waiter(on), scratch.tracker.all).map(|()| Some(scratch))
    }
}

impl State {
    /// Notes the memory of a call, for the step that is about to be pushed.
    #[inline(always)]
    pub(super) fn touch_all(&mut self, call: &Call<'_>, scratch: Option<&DeviceAllocation>) {
        for Pointer { source, .. } in call.pointers {
            if let Place::Ours(region @ Region { bytes: 1.., .. }) = &source.place {
                self.touch(region.allocation.block(), region.access(source.direction.writes()));
            }
        }
        if let Some(scratch) = scratch {
            self.touch(scratch.block(), scratch.tracker.all);
        }
    }
}

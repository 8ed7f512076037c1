//! Turns launches and library calls into steps.

use std::sync::Arc;

use smallvec::SmallVec;

use super::edges::Touch;
use super::library_cache::Outcome;
use super::recorder::Recorder;
use super::state::State;
use super::steps::Step;
use crate::driver::{Config, UserStream};
use crate::launch::args::Place;
use crate::launch::resolve::{InArena, Needs, Resolved};
use crate::launch::submit::{LaunchScope, by_itself};
use crate::launch::{Call, Callee};
use crate::memory::{Access, DeviceAllocation, Reuse};
use crate::{ErrorKind, Result};

/// Library calls may share a workspace, so they all count as writing this.
const WORKSPACE: Touch = (0, Access { start: 0, end: 1, writes: true, unsplit: true });

const CANNOT_WAIT: &str = "an argument cannot wait for the graph: it is a host output, a large \
                           host input, or one of cudarc's slices that is not held";

impl Recorder {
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
        let reuse = if in_scope { self.reuse() } else { Reuse::Queued };
        let new = || DeviceAllocation::reusing(&self.memory.pool, on, bytes, reuse).map(Arc::new);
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

impl LaunchScope for Recorder {
    fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
        self.launch(call, on, true)
    }
}

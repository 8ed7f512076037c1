//! Turns launches and library calls into steps.

use std::ops::Range;

use super::library_cache::Outcome;
use super::recorder::Recorder;
use super::state::State;
use crate::driver::{Config, UserStream};
use crate::launch::args::Place;
use crate::launch::resolve::{InArena, Needs, Resolved};
use crate::launch::submit::{LaunchScope, by_itself};
use crate::launch::{Call, Callee};
use crate::memory::{DeviceAllocation, Reuse};
use crate::{ErrorKind, Result};

const CANNOT_WAIT: &str = "an argument cannot wait for the graph: it is a host output, a large \
                           host input, or one of cudarc's slices that is not held";

impl Recorder {
    /// Records the call if it can wait for the graph, and else flushes and queues it by itself.
    #[inline(never)]
    pub fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>, in_scope: bool) -> Result<()> {
        let recorded = call.without_lists(|call| self.record(call, on, in_scope))?;
        let Err(reason) = recorded else { return Ok(()) };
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
        if call.memory.guard.is_some() {
            return Ok(Err("guard mode runs each call by itself"));
        }
        let needs = Needs::of(call, InArena::Inputs)?;
        let has_no_node =
            matches!(call.callee, Callee::Kernel(_, config) if !has_node(config, in_scope));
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
        let (state, address) = (&mut *state, scratch.as_ref().map_or(0, |it| it.address));
        let mut arena = if needs.arena_bytes > 0 { state.memory.arenas.pop() } else { None };
        let joins = Resolved::with(
            call,
            &needs,
            (on, None),
            (arena.as_deref_mut(), address),
            |resolved, _| {
                resolved.slices.forget();
                if let Some(scratch) = &scratch {
                    let (all, Range { start, end }) =
                        (scratch.tracker.all, resolved.zeroed.clone());
                    if start < end {
                        state.touch(scratch, all);
                        state.plan.push_zero(start, (end - start) as usize);
                    }
                    state.touch(scratch, all);
                }
                for argument in resolved.arguments.iter().filter(|it| it.source.bytes > 0) {
                    if let Some((region, writes)) = argument.source.region() {
                        state.touch(region.allocation, region.access(writes));
                    } else if let Place::Cudarc(slice) = &argument.source.place {
                        let held = state.memory.touch_held(slice.identity(), argument.access());
                        let Some(touch) = held else { return Ok(false) };
                        state.note(touch);
                    } else if let Place::Address { .. } = argument.source.place {
                        // It may be any memory that we do not track, as a library's workspace is.
                        let workspace = state.memory.touch_workspace();
                        state.note(workspace);
                    }
                }
                Ok(true)
            },
        );
        state.memory.arenas.extend(arena);
        match call.callee {
            _ if !joins? => return Ok(Err(CANNOT_WAIT)),
            Callee::Kernel(kernel, config) => state.plan.push_kernel(kernel, config, call.params),
            Callee::Library(library) => match self.capture(state, on, library, call.params)? {
                Outcome::Joins(captured) => {
                    let workspace = state.memory.touch_workspace();
                    state.note(workspace);
                    state.plan.push_library(captured);
                }
                Outcome::Direct(reason) => return Ok(Err(reason)),
                Outcome::Done => {}
            },
        }
        self.flush_if_full(state).map(Ok)
    }

    #[inline]
    fn scratch(
        &self,
        on: UserStream<'_>,
        bytes: usize,
        in_scope: bool,
    ) -> Result<Option<DeviceAllocation>> {
        if bytes == 0 {
            return Ok(None);
        }
        let reuse = if in_scope { self.reuse() } else { Reuse::Queued };
        let new = || DeviceAllocation::reusing(&self.memory.pool, on, bytes, reuse);
        if in_scope {
            let scratch = new()?;
            return scratch
                .tracker
                .wait(self.waiter(on), scratch.tracker.all)
                .map(|()| Some(scratch));
        }
        let last = self.state()?.scratch.take().filter(|scratch| scratch.bytes >= bytes);
        let scratch = last.map_or_else(new, Ok)?;
        Ok(Some(self.state()?.scratch.insert(scratch).share()))
    }
}

impl LaunchScope for Recorder {
    /// Like the fast path of a stream, this spares a plain launch on our buffers the resolving.
    fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
        let (Callee::Kernel(kernel, config), waiter) = (call.callee, self.waiter(on)) else {
            return self.launch(call, on, true);
        };
        for pointer in call.pointers {
            match &pointer.source.place {
                Place::Ours(region)
                    if pointer.encoding.is_none() && region.is_ready_for(&self.memory, waiter) =>
                {
                    call.set_address(pointer, region.address)?
                }
                _ => return self.launch(call, on, true),
            }
        }
        if !has_node(config, true) || call.memory.guard.is_some() {
            return self.launch(call, on, true);
        }
        let mut state = self.state()?;
        for pointer in call.pointers {
            if let Place::Ours(region) = &pointer.source.place {
                state.touch(region.allocation, region.access(pointer.source.direction.writes()));
            }
        }
        state.plan.push_kernel(kernel, config, call.params);
        self.flush_if_full(&mut state)
    }
}

#[inline]
fn has_node(Config { attributes, .. }: &Config, in_scope: bool) -> bool {
    attributes.priority.is_none()
        && !attributes.cooperative
        && (in_scope || !attributes.programmatic)
}

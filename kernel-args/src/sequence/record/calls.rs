//! Turns calls into steps.

use std::ops::Range;

use super::recorder::Recorder;
use super::state::State;
use crate::call::args::Place;
use crate::call::resolve::{self, Resolved, Rest};
use crate::call::scope::Scope;
use crate::call::{Call, Callee, InArena, Needs};
use crate::driver::{Config, UserStream};
use crate::memory::{DeviceAllocation, Reuse};
use crate::sequence::capture::cache::Outcome;
use crate::{ErrorKind, Result};

const CANNOT_WAIT: &str = "an argument cannot wait for the graph: it is a host output, a large \
                           host input, or one of cudarc's slices that is not held";

impl Scope for Recorder {
    fn take(&self, call: &mut Call<'_>, on: UserStream<'_>, is_guarded: bool) -> Result<bool> {
        let recorded = match is_guarded {
            true => Err("guard mode runs each call by itself"),
            false if self.record_in_place(call, on)? => Ok(()),
            false => self.record(call, on)?,
        };
        let Err(reason) = recorded else { return Ok(true) };
        self.flush()?;
        let State { libraries, stats, earlier_steps, .. } = &mut *self.state()?;
        match call.callee {
            Callee::Kernel(..) => stats.direct_launches += 1,
            Callee::Library(library) => libraries.note_direct(library, reason, stats),
            Callee::Zero | Callee::Copy => {}
        }
        *earlier_steps += 1;
        Ok(false)
    }

    fn flush(&self) -> Result<()> {
        self.flush()
    }

    fn reuse(&self) -> Reuse {
        self.reuse()
    }
}

impl Recorder {
    /// Like the fast path of a stream, for a plain launch on our buffers. Says if it was one.
    #[inline]
    fn record_in_place(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<bool> {
        let (Callee::Kernel(kernel, config), waiter) = (call.callee, self.waiter(on)) else {
            return Ok(false);
        };
        let rest = resolve::in_place(call, on, |it, _| it.allocation.tracker.is_ready_for(waiter))?;
        let are_ours = call.regions().count() == call.pointers.len();
        if rest != Some(Rest::default()) || !are_ours || !has_node(config) {
            return Ok(false);
        }
        let mut state = self.state()?;
        call.regions().for_each(|(it, writes)| state.touch(it.allocation, it.access(writes)));
        state.plan.push_kernel(kernel, config, call.params);
        self.flush_if_full(&mut state).map(|()| true)
    }

    /// The inner error is the reason why the call cannot join.
    #[inline]
    fn record(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<Result<(), &'static str>> {
        let needs = Needs::of(call, InArena::Inputs)?;
        let has_no_node = matches!(call.callee, Callee::Kernel(_, config) if !has_node(config));
        if has_no_node || (needs.temporary_bytes > 0 && needs.copies(call)) {
            return Ok(Err(CANNOT_WAIT));
        }
        call.wait(self.waiter(on))?;
        let scratch = match self.scratch(on, needs.temporary_bytes) {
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
            Callee::Zero => state.plan.push_zero(call.address(0), call.pointers[0].source.bytes),
            Callee::Copy => state.plan.push_copy(
                call.address(0),
                call.address(1),
                call.pointers[0].source.bytes,
            ),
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
    fn scratch(&self, on: UserStream<'_>, bytes: usize) -> Result<Option<DeviceAllocation>> {
        if bytes == 0 {
            return Ok(None);
        }
        let scratch = DeviceAllocation::reusing(&self.memory.pool, on, bytes, self.reuse())?;
        scratch.tracker.wait(self.waiter(on), scratch.tracker.all).map(|()| Some(scratch))
    }
}

#[inline]
fn has_node(Config { attributes, .. }: &Config) -> bool {
    attributes.priority.is_none() && !attributes.cooperative
}

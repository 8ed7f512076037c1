//! Turns a library call into steps: those of an earlier capture, or of a new one.

use std::sync::{Arc, MutexGuard};

use super::calls::Joined;
use super::part::WORKSPACE;
use super::recorder::Recorder;
use super::state::{Capturing, State};
use crate::Result;
use crate::call::{Call, LibraryCall, scope};
use crate::driver::{Captured, Stream, StreamKey, UserStream};
use crate::memory::DeviceAllocation;
use crate::sequence::capture::{Attempt, Capturer, Lent, Standing};
use crate::sequence::graph::Build;

/// What a call of a library that is captured each time costs the host, in launches.
const COST_OF_CAPTURE: usize = 4;

const DEFAULT_STREAM: &str = "a default stream cannot be captured without failing other threads";

impl Recorder {
    #[inline(never)]
    pub(super) fn record_library(
        &self,
        call: &mut Call<'_>,
        library: &LibraryCall<'_>,
        on: UserStream<'_>,
    ) -> Joined {
        if let Some(reason) = library.launcher.and_then(|it| it.direct) {
            return Ok(Err(reason));
        }
        if on.key() == StreamKey::LEGACY || on.key().is_per_thread() {
            return Ok(Err(DEFAULT_STREAM));
        }
        let (mut state, scratch) = match self.resolve(call, &on)? {
            Ok(resolved) => resolved,
            Err(reason) => return Ok(Err(reason)),
        };
        let is_quick = library.is_cached || library.launcher.is_some();
        let (run, cost) = (state.run, if is_quick { 1 } else { COST_OF_CAPTURE });
        if library.is_cached
            && let Some(captured) = state.sites.find(library, call.params, run)
        {
            state.push_captured(&captured, (call, scratch.as_ref(), &Lent::new()));
            return self.count(&mut state, cost).map(Ok);
        }
        let standing = state.sites.standing(library);
        if let Standing::Direct(reason) = standing {
            return Ok(Err(reason));
        }
        // Another thread may flush while the closure runs, and must not take what this call needs.
        let has_inputs =
            call.pointers.iter().any(|it| it.source.is_on_host() && it.source.bytes > 0);
        state.memory.arenas.iter_mut().filter(|_| has_inputs).try_for_each(|it| it.send(*on))?;
        let arena = if has_inputs { state.memory.arenas.pop() } else { None };
        let slices = &state.memory.slices;
        let slices = (!slices.is_empty()).then(|| Box::new(slices.clone()));

        let new = || Capturer::new(self.memory.pool.timelines.of(on));
        let mut capturer = state.capturer.take().unwrap_or_else(new);
        let attempted = self.capture(state, (on, &mut capturer), standing, (library, call.params));
        let attempted = attempted.and_then(|attempted| match &attempted {
            Attempt::Joins(_, lent) => {
                let waiter = self.waiter(on);
                lent.iter().try_for_each(|(it, access)| it.tracker.wait(waiter, *access))?;
                Ok(attempted)
            }
            _ => Ok(attempted),
        });
        let state = &mut *self.state();
        state.memory.arenas.extend(arena);
        slices.into_iter().for_each(|slices| state.memory.slices.merge(*slices));
        let pushed = match attempted? {
            Attempt::Joins(captured, lent) => {
                state.push_captured(&captured, (call, scratch.as_ref(), &lent));
                // A replay would not know of the buffers that the closure has borrowed.
                let key = (library.is_cached && lent.is_empty()).then_some((&*call.params, run));
                state.sites.add(library, captured, key, (on.current, &capturer.timeline));
                Ok(Ok(()))
            }
            Attempt::Made(made) => {
                state.touch_all(call, scratch.as_ref());
                Ok(made)
            }
            Attempt::Cannot(reason) => Err(state.sites.refuse(library, Some(reason))),
            Attempt::Failed => Err(state.sites.refuse(library, None)),
        };
        state.capturer = Some(capturer);
        pushed.map_or_else(|reason| Ok(Err(reason)), |it| it.and(self.count(state, cost)).map(Ok))
    }

    /// Makes the attempt with the state unlocked. A capture does not see work on the legacy stream,
    /// which runs at once. So until a site has shown work of its own, the steps before it are
    /// queued first, and the legacy stream takes its place in the order.
    fn capture(
        &self,
        mut state: MutexGuard<'_, State>,
        (on, capturer): (UserStream<'_>, &mut Capturer),
        standing: Standing,
        (library, params): (&LibraryCall<'_>, &[u8]),
    ) -> Result<Attempt> {
        let mut legacy = (standing != Standing::Joins).then_some(Stream::legacy(on.current));
        if legacy.is_some() {
            if standing != Standing::Empty && state.plan.len() > 0 {
                // The next run is not cut here, so this one's graphs would be wasted.
                state.build = Build::Never;
            }
            self.flush_state(&mut state)?;
        }
        // While a blocking stream captures, nobody can use the legacy one.
        if legacy.map(Stream::is_capturing).transpose()? == Some(true) {
            legacy = None;
        }
        legacy.map(|legacy| legacy.wait_stream(*on)).transpose()?;
        if standing == Standing::New {
            state.sites.note_first_call(library);
            drop(state);
            let made = scope::within(on, None, || (library.queue)(params, *on));
            return Ok(Attempt::Made(made.and(legacy.map_or(Ok(()), |it| on.wait_stream(it)))));
        }
        let spare = state.sites.spare();
        state.stats.library_captures += 1;
        let is_fenced = library.launcher.is_none();
        if is_fenced {
            state.prepare_capture(on)?;
            capturer.timeline.begin_capture(on.current)?;
            state.capturing =
                Some(Capturing { timeline: capturer.timeline.clone(), flushed: None });
        }
        drop(state);
        let attempted = capturer.attempt(on, (library, params), spare);
        if is_fenced {
            let mut state = self.state();
            let flushed = state.capturing.take().and_then(|it| it.flushed);
            let joined = flushed.map_or(Ok(()), |end| on.wait_event(&end));
            capturer.timeline.end_capture();
            joined?;
        }
        let has_work = matches!(&attempted, Ok(Attempt::Joins(it, _)) if !it.nodes.is_empty());
        legacy.filter(|_| !has_work).map(|legacy| on.wait_stream(legacy)).transpose()?;
        attempted
    }
}

impl State {
    /// Each node may touch all of the call's memory. Work on the legacy stream has no node, and its
    /// memory is stamped with the part's.
    fn push_captured(
        &mut self,
        captured: &Arc<Captured>,
        (call, scratch, lent): (&Call<'_>, Option<&DeviceAllocation>, &Lent),
    ) {
        for node in 0..captured.nodes.len().max(1) {
            self.touch_all(call, scratch);
            lent.iter().for_each(|(allocation, access)| self.touch(allocation.block(), *access));
            self.note(WORKSPACE);
            if node < captured.nodes.len() {
                self.plan.push_captured(captured, node);
            }
        }
    }
}

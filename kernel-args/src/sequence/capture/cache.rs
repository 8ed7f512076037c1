//! The captures of library calls, by their arguments.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::call::{LibraryCall, Site};
use crate::driver::{Captured, StreamKey, UserStream};
use crate::memory::Timelines;
use crate::sequence::graph::cache::RUNS_KEPT;
use crate::sequence::stats::SequenceStats;
use crate::{ErrorKind, Result};

/// A capture takes about four launches' time, so runs in which more than one step in six has new
/// arguments lose more than their graphs gain. After this many of them in a row, new arguments are
/// captured only when they come again.
const MOST_COSTLY_RUNS: u32 = 8;
const STEPS_FOR_A_CAPTURE: usize = 6;

const IS_NEW: &str = "its arguments keep changing, and capturing it each time would be slower";
const FAILS: &str = "it fails under a stream capture, as a call that waits for the GPU does";
const QUEUES_NOTHING: &str = "it queued nothing on the sequence's stream";

#[derive(Clone)]
pub(crate) enum Outcome {
    Joins(Arc<Captured>),
    /// It has to run by itself, for this reason.
    Direct(&'static str),
    /// It has run already, and needs no step.
    Done,
}

type ByArguments = HashMap<Box<[u8]>, (Outcome, u64), FixedState>;

#[derive(Default)]
pub(crate) struct LibraryCache {
    /// With the last run that used each.
    calls: HashMap<Site, ByArguments, FixedState>,
    warned: HashSet<Site, FixedState>,
    new_in_run: usize,
    costly_runs: u32,
}

impl LibraryCache {
    /// The capture of a call with these packed arguments, which is made now if need be.
    pub fn find(
        &mut self,
        stream: (UserStream<'_>, &Timelines),
        (call, params): (&LibraryCall<'_>, &[u8]),
        run: u64,
        stats: &mut SequenceStats,
    ) -> Result<Outcome> {
        let known = self.calls.entry(call.site).or_default();
        let outcome = match known.get_mut(params) {
            Some((Outcome::Direct(IS_NEW), _)) => capture(stream, call, params, stats)?,
            // The cause may pass, so this entry is left to expire.
            Some((Outcome::Direct(FAILS), _)) => return Ok(Outcome::Direct(FAILS)),
            Some((outcome, last_run)) => {
                *last_run = run;
                return Ok(outcome.clone());
            }
            None => {
                self.new_in_run += 1;
                match self.costly_runs >= MOST_COSTLY_RUNS {
                    true => Outcome::Direct(IS_NEW),
                    false => capture(stream, call, params, stats)?,
                }
            }
        };
        // Its work may be on another stream, so it must not be left out from now on.
        let next_time = if let Outcome::Done = outcome {
            Outcome::Direct(QUEUES_NOTHING)
        } else {
            outcome.clone()
        };
        known.insert(params.into(), (next_time, run));
        Ok(outcome)
    }

    /// Counts a call that runs by itself, and says why.
    pub fn note_direct(
        &mut self,
        call: &LibraryCall<'_>,
        reason: &'static str,
        stats: &mut SequenceStats,
    ) {
        stats.direct_library_calls += 1;
        stats.direct_library_reason = Some(reason);
        if self.warned.insert(call.site) {
            let (name, location) = (call.layout.name(), call.site.location);
            log::warn!("the library call `{name}` at {location} runs outside the graph: {reason}");
        }
    }

    pub fn end_run(&mut self, run: u64, steps: usize) {
        let is_costly = std::mem::take(&mut self.new_in_run) * STEPS_FOR_A_CAPTURE > steps;
        self.costly_runs = if is_costly { self.costly_runs.saturating_add(1) } else { 0 };
        if run.is_multiple_of(RUNS_KEPT) {
            for known in self.calls.values_mut() {
                known.retain(|_, (_, last_run)| *last_run + RUNS_KEPT >= run);
            }
        }
    }
}

#[cold]
fn capture(
    (on, timelines): (UserStream<'_>, &Timelines),
    call: &LibraryCall<'_>,
    params: &[u8],
    stats: &mut SequenceStats,
) -> Result<Outcome> {
    if on.key() == StreamKey::LEGACY {
        return Ok(Outcome::Direct("the legacy default stream cannot be captured"));
    }
    stats.library_captures += 1;
    match timelines.of(on).capturing(|| Captured::new(*on, || (call.queue)(params))) {
        Ok(captured) if captured.node_types.is_empty() => Ok(Outcome::Done),
        Ok(captured) => Ok(captured
            .obstacle()
            .map_or_else(|| Outcome::Joins(Arc::new(captured)), Outcome::Direct)),
        // If the capture was not the cause, the call fails again by itself.
        Err(error) if matches!(error.kind(), ErrorKind::Library | ErrorKind::Capture) => {
            Ok(Outcome::Direct(FAILS))
        }
        Err(error) => Err(error),
    }
}

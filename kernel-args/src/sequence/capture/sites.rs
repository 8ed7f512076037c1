//! What is known of each site of library calls, and its recent captures.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::kept::Kept;
use crate::Result;
use crate::call::{LibraryCall, Site};
use crate::driver::{Captured, Current, Repeats};
use crate::memory::Timeline;
use crate::sequence::graph::RUNS_KEPT;

/// Past so many, a site's further captures are not kept.
const MOST_CACHED: usize = 1 << 14;
/// A run that makes so many captures does not wait for its end to destroy them.
const MOST_NEW: usize = 1024;
/// For so many runs after a site's last repeat, its captures are compared with earlier ones.
const PATIENCE: u64 = 8;

const FAILS: &str = "it fails under a stream capture, as a call that waits or allocates does";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    #[default]
    /// Its first call is not captured: what a library does only once must not be thrown away.
    New,
    /// It has had that call, and no capture.
    Called,
    /// No capture has had any work yet, so that may be on the legacy stream.
    Empty,
    Joins,
    /// It runs by itself, for this reason.
    Direct(&'static str),
}

#[derive(Default)]
struct Known {
    standing: Standing,
    has_just_failed: bool,
    is_cached: bool,
    /// The last run in which a capture had the work of an earlier one.
    repeated: u64,
    /// By their parameters, with the last run that used each.
    captures: HashMap<Box<[u8]>, (Arc<Captured>, u64), FixedState>,
}

#[derive(Default)]
pub(crate) struct Sites {
    known: HashMap<Site, Known, FixedState>,
    kept: Kept,
    repeats: Repeats,
}

impl Sites {
    pub fn standing(&self, call: &LibraryCall<'_>) -> Standing {
        self.known.get(&call.site).map_or(Standing::New, |known| known.standing)
    }

    pub fn note_first_call(&mut self, call: &LibraryCall<'_>) {
        self.known.entry(call.site).or_default().standing = Standing::Called;
    }

    /// The capture that a cached call with these parameters has made before.
    pub fn find(
        &mut self,
        call: &LibraryCall<'_>,
        params: &[u8],
        run: u64,
    ) -> Option<Arc<Captured>> {
        let known = self.known.get_mut(&call.site).filter(|_| call.is_cached)?;
        let (captured, last_run) = known.captures.get_mut(params)?;
        *last_run = run;
        Some(captured.clone())
    }

    /// Takes a capture that can join. With a `key`, [`find`](Self::find) gives it again. For a call
    /// that is not cached, an earlier capture takes its place if that has the same work.
    pub fn add(
        &mut self,
        call: &LibraryCall<'_>,
        captured: Captured,
        key: Option<(&[u8], u64)>,
        (current, timeline): (Current<'_>, &Arc<Timeline>),
    ) -> Result<Arc<Captured>> {
        let known = self.known.entry(call.site).or_default();
        (known.has_just_failed, known.is_cached) = (false, call.is_cached);
        // A site whose work keeps changing is only looked at now and then.
        let may_repeat = |run| run <= known.repeated + PATIENCE || run % RUNS_KEPT < 2;
        let key = key.filter(|&(_, run)| call.is_cached || may_repeat(run));
        if let Some((params, run)) = key
            && let Some((earlier, last_run)) = known.captures.get_mut(params)
            && self.repeats.is_same(current, &captured, earlier)
        {
            (*last_run, known.repeated) = (run, run);
            return captured.destroy(current).map(|()| earlier.clone());
        }
        let captured = self.kept.add(captured, (current.context(), timeline));
        if !captured.nodes.is_empty() {
            known.standing = Standing::Joins;
            if let Some((params, run)) = key.filter(|_| known.captures.len() < MOST_CACHED) {
                known.captures.insert(params.into(), (captured.clone(), run));
            }
        } else if known.standing == Standing::Called {
            known.standing = Standing::Empty;
        }
        Ok(captured)
    }

    /// Notes a capture that cannot join, or with no `reason` one that has failed, and returns why.
    /// A library may fail once as it sets itself up, so only a second failure is held against it.
    pub fn refuse(&mut self, call: &LibraryCall<'_>, reason: Option<&'static str>) -> &'static str {
        let (known, why) = (self.known.entry(call.site).or_default(), reason.unwrap_or(FAILS));
        if reason.is_some() || std::mem::replace(&mut known.has_just_failed, true) {
            (known.standing, known.captures) = (Standing::Direct(why), HashMap::default());
        }
        why
    }

    pub fn before_capture(&mut self, current: Current<'_>) -> Result<()> {
        self.kept.destroy_one(current)
    }

    /// Call this when every step is queued.
    pub fn after_part(&mut self, current: Current<'_>) -> Result<()> {
        if self.kept.new_ones() > MOST_NEW { self.kept.destroy_spent(current) } else { Ok(()) }
    }

    pub fn end_run(&mut self, current: Current<'_>, run: u64) -> Result<()> {
        for known in self.known.values_mut() {
            let runs = if known.is_cached { RUNS_KEPT } else { 0 };
            if run.is_multiple_of(runs.max(1)) {
                known.captures.retain(|_, (_, last_run)| *last_run + runs >= run);
            }
        }
        self.kept.destroy_spent(current)
    }
}

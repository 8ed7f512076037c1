//! What is known of each site of library calls, and its recent captures.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::kept::Kept;
use crate::Result;
use crate::call::{LibraryCall, Site};
use crate::driver::{Captured, Current};
use crate::memory::Timeline;
use crate::sequence::graph::RUNS_KEPT;

/// Past so many, a site's further captures are not kept.
const MOST_CACHED: usize = 1 << 14;
/// A run that makes so many captures does not wait for its end to reuse them.
const MOST_NEW: usize = 1024;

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
    /// By their parameters, with the last run that used each.
    captures: HashMap<Box<[u8]>, (Arc<Captured>, u64), FixedState>,
}

#[derive(Default)]
pub(crate) struct Sites {
    known: HashMap<Site, Known, FixedState>,
    kept: Kept,
}

impl Sites {
    #[inline]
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
        let (captured, last_run) = self.known.get_mut(&call.site)?.captures.get_mut(params)?;
        *last_run = run;
        Some(captured.clone())
    }

    /// Takes a capture that can join. With a `key`, [`find`](Self::find) gives it again.
    #[inline]
    pub fn add(
        &mut self,
        call: &LibraryCall<'_>,
        captured: Arc<Captured>,
        key: Option<(&[u8], u64)>,
        (current, timeline): (Current<'_>, &Arc<Timeline>),
    ) {
        let known = self.known.entry(call.site).or_default();
        known.has_just_failed = false;
        if !captured.nodes.is_empty() {
            known.standing = Standing::Joins;
            if let Some((params, run)) = key.filter(|_| known.captures.len() < MOST_CACHED) {
                known.captures.insert(params.into(), (captured.clone(), run));
            }
        } else if known.standing == Standing::Called {
            known.standing = Standing::Empty;
        }
        self.kept.add(captured, (current.context(), timeline));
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

    /// What the next capture goes into.
    pub fn spare(&mut self) -> Arc<Captured> {
        self.kept.spare()
    }

    /// Call this when every step is queued.
    pub fn after_part(&mut self, current: Current<'_>) -> Result<()> {
        if self.kept.new_ones() > MOST_NEW { self.kept.look(current) } else { Ok(()) }
    }

    pub fn end_run(&mut self, current: Current<'_>, run: u64) -> Result<()> {
        if run.is_multiple_of(RUNS_KEPT) {
            for known in self.known.values_mut() {
                known.captures.retain(|_, (_, last_run)| *last_run + RUNS_KEPT >= run);
            }
        }
        self.kept.look(current)
    }
}

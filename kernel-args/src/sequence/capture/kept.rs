//! Keeps captures until no launch needs them: a library may tie resources to its graph.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Result;
use crate::driver::deferred::Progress;
use crate::driver::{Captured, Context, Current, Relaxed};
use crate::memory::{Timeline, now};

/// The spare captures last for so many runs at most.
const SPARE_RUNS: usize = 4;

#[derive(Default)]
pub(super) struct Kept {
    /// Those that a step, a graph or a site may still hold.
    live: Vec<Arc<Captured>>,
    /// How many were left by the last look.
    left: usize,
    /// Each with a stamp that follows its last launch, oldest first.
    spent: VecDeque<(u64, Arc<Captured>)>,
    /// Those whose launches have ended, for new captures to reuse.
    ended: Vec<Arc<Captured>>,
    /// The stream of those launches.
    stream: Option<(Arc<Context>, Arc<Timeline>)>,
}

impl Kept {
    /// One that has no other holder.
    #[inline]
    pub fn spare(&mut self) -> Arc<Captured> {
        self.ended.pop().unwrap_or_default()
    }

    #[inline]
    pub fn add(&mut self, captured: Arc<Captured>, on: (&Arc<Context>, &Arc<Timeline>)) {
        self.stream.get_or_insert_with(|| (on.0.clone(), on.1.clone()));
        self.live.push(captured);
    }

    /// How many have come since [`look`](Self::look) was last called.
    pub fn new_ones(&self) -> usize {
        self.live.len() - self.left
    }

    /// Finds those that can be reused, and destroys what is too much. Call this when every step is
    /// queued.
    pub fn look(&mut self, current: Current<'_>) -> Result<()> {
        let (Some((_, stream)), new) = (&self.stream, self.new_ones()) else { return Ok(()) };
        // Asking the GPU takes as long as a capture, so it waits until the spare ones run short.
        if self.ended.len() < new.max(1) {
            let relaxed = Relaxed::enter()?;
            while let Some(&(stamp, _)) = self.spent.front()
                && stream.progress(current, &relaxed, stamp) == Progress::Done
            {
                let count = self.spent.partition_point(|it| it.0 <= stamp);
                self.ended.extend(self.spent.drain(..count).map(|it| it.1));
            }
        }
        let excess = self.ended.drain(..self.ended.len().saturating_sub(SPARE_RUNS * new));
        excess.filter_map(Arc::into_inner).try_for_each(|mut it| it.destroy(current))?;
        let (unused, stamp) = (self.live.extract_if(.., |it| Arc::strong_count(it) == 1), now());
        self.spent.extend(unused.map(|it| (stamp, it)));
        self.left = self.live.len();
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let Some((context, stream)) = self.stream.take() else { return };
        stream.keep(context, (std::mem::take(&mut self.live), std::mem::take(&mut self.spent)));
    }
}

//! Keeps captures until no launch needs them: a library may tie resources to its graph.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Result;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Captured, Context, Current, Relaxed};
use crate::memory::{Timeline, now};

#[derive(Default)]
pub(super) struct Kept {
    /// Those that a step, a graph or a site may still hold.
    live: Vec<Arc<Captured>>,
    /// How many were left by the last look.
    left: usize,
    /// Each batch with a stamp that follows its last launch, oldest first.
    spent: VecDeque<(u64, Vec<Captured>)>,
    /// Those whose launches have ended. Each new capture destroys one, so that the driver's heap
    /// stays level, and does not shrink and grow by hundreds of graphs in every run.
    ended: Vec<Captured>,
    /// The stream of those launches.
    stream: Option<(Arc<Context>, Arc<Timeline>)>,
}

impl Kept {
    pub fn add(
        &mut self,
        captured: Captured,
        on: (&Arc<Context>, &Arc<Timeline>),
    ) -> Arc<Captured> {
        self.stream.get_or_insert_with(|| (on.0.clone(), on.1.clone()));
        let captured = Arc::new(captured);
        self.live.push(captured.clone());
        captured
    }

    /// How many have come since [`destroy_spent`](Self::destroy_spent) last looked.
    pub fn new_ones(&self) -> usize {
        self.live.len() - self.left
    }

    /// Call this before a capture.
    pub fn destroy_one(&mut self, current: Current<'_>) -> Result<()> {
        self.ended.pop().map_or(Ok(()), |captured| captured.destroy(current))
    }

    /// Call this when every step is queued.
    pub fn destroy_spent(&mut self, current: Current<'_>) -> Result<()> {
        let Some((_, stream)) = &self.stream else { return Ok(()) };
        let relaxed = Relaxed::enter()?;
        while let Some((stamp, _)) = self.spent.front()
            && stream.progress(current, &relaxed, *stamp) == Progress::Done
        {
            self.ended.extend(self.spent.pop_front().into_iter().flat_map(|(_, batch)| batch));
        }
        // Batches tend to end in pairs.
        while self.ended.len() > 2 * self.new_ones() {
            self.destroy_one(current)?;
        }
        let unused = self.live.extract_if(.., |it| Arc::strong_count(it) == 1);
        let batch = Vec::from_iter(unused.filter_map(Arc::into_inner));
        self.spent.extend((!batch.is_empty()).then(|| (now(), batch)));
        self.left = self.live.len();
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let Some((context, stream)) = self.stream.take() else { return };
        let (all, stamp) =
            ((std::mem::take(&mut self.live), std::mem::take(&mut self.spent)), now());
        RELEASES.post(context.id(), move |relaxed, _| {
            let _kept = &all;
            let failed = |error| Progress::of(Err(error));
            context.enter().map_or_else(failed, |current| stream.progress(current, relaxed, stamp))
        });
    }
}

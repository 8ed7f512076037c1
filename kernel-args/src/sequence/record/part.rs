//! The memory that the recorded steps use, from their recording until they are queued.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::fast::FixedState;

use crate::Result;
use crate::call::Afterwards;
use crate::driver::{StreamKey, UserStream};
use crate::memory::{Access, Arena, Block, Flush, Memory};
use crate::sequence::graph::Touch;

/// Library calls may share one, so they all count as writing it.
pub(super) const WORKSPACE: Touch = (0, Access { start: 0, end: 1, writes: true, unsplit: true });

#[derive(Default)]
pub(super) struct PartMemory {
    /// Each with the union of its accesses. Their numbers in the part start at 1.
    touched: Vec<(Arc<Block>, Access)>,
    /// The identities of cudarc's slices that the run holds for reading.
    pub held: HashSet<usize, FixedState>,
    pub slices: Afterwards,
    /// They hold the host inputs, which go up ahead of the graph.
    #[allow(clippy::vec_box, reason = "they are borrowed from the runtime in boxes")]
    pub arenas: Vec<Box<Arena>>,
    /// The room that host inputs took in this part, and in the one before.
    pub input_bytes: [usize; 2],
}

impl PartMemory {
    /// Notes a step's access to one of our buffers, and marks the block.
    #[inline(always)]
    pub fn touch(
        &mut self,
        block: &Arc<Block>,
        access: Access,
        scope: (&Flush, StreamKey),
    ) -> Touch {
        let number = block.last_number.load(Ordering::Relaxed);
        match self.touched.get(number.wrapping_sub(1)) {
            Some((known, all)) if Arc::ptr_eq(known, block) && all.covers(access) => {
                (number, access)
            }
            _ => (self.mark(block, access, scope), access),
        }
    }

    fn mark(
        &mut self,
        block: &Arc<Block>,
        access: Access,
        (scope, on): (&Flush, StreamKey),
    ) -> usize {
        let (number, all) = block.tracker.mark(scope, on, access, self.touched.len() + 1);
        block.last_number.store(number, Ordering::Relaxed);
        match self.touched.get_mut(number - 1) {
            Some((_, known)) => *known = all,
            None => self.touched.push((block.clone(), all)),
        }
        number
    }

    /// The union of the accesses to what has this number.
    pub fn all(&self, number: usize) -> Access {
        number.checked_sub(1).map_or(WORKSPACE.1, |index| self.touched[index].1)
    }

    pub fn is_empty(&self) -> bool {
        self.touched.is_empty() && self.arenas.is_empty() && self.slices.is_empty()
    }

    /// Lets go of the memory, after the steps were queued `on` a stream or else dropped.
    pub fn release(
        &mut self,
        memory: &Memory,
        on: Option<UserStream<'_>>,
        scope: &Flush,
    ) -> Result<()> {
        let mut recorded = Ok(());
        for (block, access) in self.touched.drain(..) {
            let tracker = &block.tracker;
            tracker.unmark(scope, on.map(|on| (on, access)));
            if let Some(on) =
                on.filter(|_| !Arc::ptr_eq(&tracker.timelines, &memory.pool.timelines))
            {
                recorded = recorded.and(tracker.timelines.after_launch(on));
            }
        }
        if !self.arenas.is_empty() {
            self.arenas.drain(..).for_each(|arena| memory.arenas.put_back(arena));
            self.input_bytes = [0, self.input_bytes[0]];
        }
        if !self.slices.is_empty() {
            self.slices = Afterwards::default();
        }
        recorded.and(on.map_or(Ok(()), |on| memory.pool.timelines.after_launch(on)))
    }
}

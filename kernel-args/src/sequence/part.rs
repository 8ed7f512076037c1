//! The memory that the recorded steps use, from their recording until they are queued.

use std::collections::hash_map::{Entry, HashMap};
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::edges::Touch;
use crate::Result;
use crate::driver::{StreamKey, UserStream};
use crate::launch::args::{Place, Source};
use crate::launch::resolve::SliceUses;
use crate::memory::{Access, Arena, Block, DeviceAllocation, Memory, Unqueued, Waiter};

/// One of cudarc's slices that is borrowed for the whole run.
struct Held {
    source: Source<'static>,
    addresses: Range<u64>,
    in_part: bool,
}

#[derive(Default)]
pub(super) struct PartMemory {
    /// What the steps do to each block, by the block's place in host memory.
    blocks: HashMap<usize, (Arc<Block>, Access), FixedState>,
    /// Without a scope nothing marks the blocks, so they must not be handed on meanwhile.
    kept: Vec<Arc<DeviceAllocation>>,
    /// By the slice's identity.
    held: HashMap<usize, Held, FixedState>,
    held_in_part: Vec<usize>,
    /// They hold the host inputs, which go up ahead of the graph.
    #[allow(clippy::vec_box, reason = "they are borrowed from the runtime in boxes")]
    pub arenas: Vec<Box<Arena>>,
    /// The room that host inputs took in this part, and in the one before.
    pub input_bytes: [usize; 2],
}

impl PartMemory {
    /// Notes a step's access to one of our buffers. A `scope` marks the block.
    #[inline]
    pub fn touch(
        &mut self,
        allocation: &Arc<DeviceAllocation>,
        access: Access,
        scope: Option<(&Arc<dyn Unqueued>, StreamKey)>,
    ) -> Touch {
        let block = allocation.block();
        let key = Arc::as_ptr(block).addr();
        let all = match self.blocks.entry(key) {
            Entry::Occupied(known) if known.get().1.covers(access) => return (key, access),
            Entry::Occupied(mut known) => {
                known.get_mut().1 = known.get().1.union(access);
                known.get().1
            }
            Entry::Vacant(new) => {
                self.kept.extend(scope.is_none().then(|| allocation.clone()));
                new.insert((block.clone(), access)).1
            }
        };
        scope.inspect(|&(scope, stream)| block.tracker.mark(scope, stream, all));
        (key, access)
    }

    pub fn hold(&mut self, identity: usize, source: Source<'static>, start: u64) {
        let addresses = start..start + source.bytes as u64;
        self.held.entry(identity).or_insert(Held { source, addresses, in_part: false });
    }

    /// Notes a step's access to one of cudarc's slices, if that is held for it.
    pub fn touch_held(&mut self, identity: usize, access: Access) -> Option<Touch> {
        let held = self.held.get_mut(&identity).filter(|Held { source, addresses, .. }| {
            let (start, end, writes) = (addresses.start, addresses.end, source.direction.writes());
            Access { start, end, writes, unsplit: false }.covers(access)
        })?;
        if !std::mem::replace(&mut held.in_part, true) {
            self.held_in_part.push(identity);
        }
        Some((identity, access))
    }

    /// Sends the inputs, and calls `queue` with the stream ordered for every step. The steps of a
    /// scope have waited for our buffers already.
    pub fn around(
        &mut self,
        on: UserStream<'_>,
        in_scope: bool,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        for (block, access) in self.blocks.values().filter(|_| !in_scope) {
            // The step's borrow has ended, so another may be under way.
            block.tracker.wait(Waiter::Stream(*on), Access { unsplit: false, ..*access })?;
        }
        self.arenas.iter_mut().try_for_each(|arena| arena.send(*on))?;
        let mut slices = SliceUses::new(on, None);
        for Held { source, .. } in self.held_in_part.iter().map(|identity| &self.held[identity]) {
            if let Place::Cudarc(slice) = &source.place {
                slices.add(slice, source.direction.writes())?;
            }
        }
        slices.around(queue)
    }

    /// Lets go of the memory, after the steps were queued `on` a stream or else dropped.
    pub fn release(
        &mut self,
        memory: &Memory,
        on: Option<UserStream<'_>>,
        scope: Option<&dyn Unqueued>,
    ) -> Result<()> {
        let mut recorded = Ok(());
        for (_, (block, access)) in self.blocks.drain() {
            let tracker = &block.tracker;
            // Without a mark, another use may have come since the step's borrow ended.
            let access = Access { unsplit: access.unsplit && scope.is_some(), ..access };
            tracker.unmark(scope, on.map(|on| (on, access)));
            if let Some(on) =
                on.filter(|_| !Arc::ptr_eq(&tracker.timelines, &memory.pool.timelines))
            {
                recorded = recorded.and(tracker.timelines.after_launch(on));
            }
        }
        for identity in self.held_in_part.drain(..) {
            self.held.entry(identity).and_modify(|held| held.in_part = false);
        }
        if !self.arenas.is_empty() {
            self.arenas.drain(..).for_each(|arena| memory.arenas.put_back(arena));
            self.input_bytes = [0, self.input_bytes[0]];
        }
        let recorded = recorded.and(on.map_or(Ok(()), |on| memory.pool.timelines.after_launch(on)));
        self.kept.clear();
        recorded
    }

    pub fn end_run(&mut self) {
        self.held.clear();
    }
}

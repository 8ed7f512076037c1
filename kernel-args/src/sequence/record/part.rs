//! The memory that the recorded steps use, from their recording until they are queued.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::FixedState;

use crate::Result;
use crate::call::SliceUses;
use crate::call::args::{Place, Source};
use crate::driver::{StreamKey, UserStream};
use crate::memory::{Access, Arena, Block, DeviceAllocation, Flush, HasPool, Memory};
use crate::sequence::graph::edges::Touch;

/// One of cudarc's slices that is borrowed for the whole run.
struct Held {
    source: Source<'static>,
    addresses: Range<u64>,
}

/// What the steps of a part can touch.
enum Touched {
    Block(Arc<Block>),
    /// By its identity.
    Held(usize),
    /// Library calls may share one, so they all count as writing it.
    Workspace,
}

#[derive(Default)]
pub(crate) struct PartMemory {
    /// Each with the union of its accesses. Its index is its number in the part.
    touched: Vec<(Touched, Access)>,
    /// By the place in host memory of the block or slice.
    numbers: HashMap<usize, usize, FixedState>,
    /// By the slice's identity.
    held: HashMap<usize, Held, FixedState>,
    /// They hold the host inputs, which go up ahead of the graph.
    #[allow(clippy::vec_box, reason = "they are borrowed from the runtime in boxes")]
    pub arenas: Vec<Box<Arena>>,
    /// The room that host inputs took in this part, and in the one before.
    pub input_bytes: [usize; 2],
}

impl PartMemory {
    /// Returns the number of what is at `place`, and its accesses' union if `access` has widened
    /// it.
    #[inline(always)]
    fn number(
        &mut self,
        place: usize,
        access: Access,
        new: impl FnOnce() -> Touched,
    ) -> (usize, Option<Access>) {
        if let Some(&number) = self.numbers.get(&place) {
            let all = &mut self.touched[number].1;
            return (
                number,
                (!all.covers(access)).then(|| *all = all.union(access)).map(|()| *all),
            );
        }
        self.numbers.insert(place, self.touched.len());
        self.touched.push((new(), access));
        (self.touched.len() - 1, Some(access))
    }

    /// Notes a step's access to one of our buffers. It marks the block.
    #[inline(always)]
    pub fn touch(
        &mut self,
        allocation: &DeviceAllocation<impl HasPool>,
        access: Access,
        (scope, stream): (&Flush, StreamKey),
    ) -> Touch {
        let block = allocation.block();
        let (number, widened) =
            self.number(Arc::as_ptr(block).addr(), access, || Touched::Block(block.clone()));
        widened.inspect(|&all| block.tracker.mark(scope, stream, all));
        (number, access)
    }

    pub fn touch_workspace(&mut self) -> Touch {
        let access = Access { start: 0, end: 1, writes: true, unsplit: true };
        (self.number(0, access, || Touched::Workspace).0, access)
    }

    pub fn hold(&mut self, identity: usize, source: Source<'static>, start: u64) {
        let addresses = start..start + source.bytes as u64;
        self.held.entry(identity).or_insert(Held { source, addresses });
    }

    /// Notes a step's access to one of cudarc's slices, if that is held for it.
    pub fn touch_held(&mut self, identity: usize, access: Access) -> Option<Touch> {
        let Held { source, addresses: Range { start, end } } = self.held.get(&identity)?;
        let held =
            Access { start: *start, end: *end, writes: source.direction.writes(), unsplit: false };
        held.covers(access)
            .then(|| (self.number(identity, access, || Touched::Held(identity)).0, access))
    }

    /// Orders the stream for every step, sends the inputs, and calls `queue` with the union of each
    /// allocation's accesses. The steps have waited for our buffers already.
    pub fn around(
        &mut self,
        on: UserStream<'_>,
        queue: impl FnOnce(&dyn Fn(usize) -> Access) -> Result<()>,
    ) -> Result<()> {
        let mut slices = SliceUses::new(on, None);
        for (touched, _) in &self.touched {
            if let Touched::Held(identity) = touched
                && let Source { place: Place::Cudarc(slice), direction, .. } =
                    &self.held[identity].source
            {
                slices.add(slice, direction.writes())?;
            }
        }
        self.arenas.iter_mut().try_for_each(|arena| arena.send(*on))?;
        slices.around(|| queue(&|number| self.touched[number].1))
    }

    /// Lets go of the memory, after the steps were queued `on` a stream or else dropped.
    pub fn release(
        &mut self,
        memory: &Memory,
        on: Option<UserStream<'_>>,
        scope: &Flush,
    ) -> Result<()> {
        let mut recorded = Ok(());
        self.numbers.clear();
        for (touched, access) in self.touched.drain(..) {
            let Touched::Block(block) = touched else { continue };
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
        recorded.and(on.map_or(Ok(()), |on| memory.pool.timelines.after_launch(on)))
    }

    pub fn end_run(&mut self) {
        self.held.clear();
    }
}

//! The launches since the last flush, and the memory that they need.
//!
//! Every list keeps its capacity, so a warm run allocates nothing.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::SequenceStats;
use super::graphs::{Graphs, Steps};
use crate::Result;
use crate::driver::janitor::Owner;
use crate::driver::{Attributes, Deferred, Relaxed, Stream};
use crate::launch::call::{Call, Needs, Pointer};
use crate::launch::foreign::{self, Join};
use crate::launch::source::{Place, Role, Source};
use crate::launch::{direct, host_args};
use crate::memory::{ARENA_BYTES, Access, Arena, Block, Memory};

pub(super) struct Batch {
    memory: Arc<Memory>,
    stream: Deferred<Arc<CudaStream>>,
    steps: Steps,
    /// Kept alive until the graph is queued. From then on they track their own use.
    blocks: Vec<(Arc<Block>, Access)>,
    /// cudarc's slices that are borrowed for the whole run, with their addresses.
    held: Vec<(Source<'static>, Range<u64>)>,
    /// They hold the host inputs, which go up ahead of the graph.
    #[allow(clippy::vec_box, reason = "they are borrowed from the runtime in boxes")]
    arenas: Vec<Box<Arena>>,
    /// The room that host inputs took in this batch, and in the one before.
    input_bytes: [usize; 2],
    /// The launches run one after another, so they all use the same.
    scratch: Option<Arc<Block>>,
    graphs: Graphs,
    pub stats: SequenceStats,
}

impl Batch {
    pub fn new(memory: &Arc<Memory>, stream: &Arc<CudaStream>) -> Self {
        Self {
            memory: memory.clone(),
            stream: Deferred::new(Owner::of(stream.context()), stream.clone()),
            steps: Steps::default(),
            blocks: Vec::new(),
            held: Vec::new(),
            arenas: Vec::new(),
            input_bytes: [0; 2],
            scratch: None,
            graphs: Graphs::default(),
            stats: SequenceStats::default(),
        }
    }

    pub fn enter(&self) -> Result<()> {
        self.memory.device().enter_stream(&self.stream)?.refuse_capture("the run of a `Sequence`")
    }

    pub fn hold(&mut self, slice: Source<'static>) {
        // A slice of another context is refused by the launch that uses it, which can name the
        // field.
        if let Place::Cudarc(view) = &slice.place
            && self.memory.device().owns(view.context())
        {
            let start = view.clone().lend(&self.stream, slice.role.writes()).0;
            let addresses = start..start + slice.bytes as u64;
            self.held.push((slice, addresses));
        }
    }

    /// # Safety
    ///
    /// As for `Kernel::launch`.
    #[inline]
    pub unsafe fn add(&mut self, call: &mut Call<'_, '_>) -> Result<()> {
        call.kernel.memory.device().require(self.stream.context(), "the sequence")?;
        let needs = call.check()?;
        let Attributes { cluster: _, priority: None, cooperative: false, programmatic: false } =
            call.plan.attributes
        else {
            // SAFETY: as the caller promises.
            return unsafe { self.launch_alone(call) };
        };
        let mut zero = 0..0;
        if needs.cudarc || needs.host || needs.scratch {
            match self.place(call, needs)? {
                Some(zeroed) => zero = zeroed,
                // SAFETY: as the caller promises.
                None => return unsafe { self.launch_alone(call) },
            }
        }
        self.steps.push(call.kernel, call.plan, zero, call.finish()?);
        for pointer in &*call.pointers {
            if let Place::Ours(region) = &pointer.source.place {
                keep(&mut self.blocks, region.block, region.access(pointer.source.role.writes()));
            }
        }
        Ok(())
    }

    #[cold]
    unsafe fn launch_alone(&mut self, call: &mut Call<'_, '_>) -> Result<()> {
        self.flush()?;
        self.stats.direct_launches += 1;
        // SAFETY: as the caller promises.
        unsafe { direct::submit(call, &self.stream) }
    }

    /// Gives an address to each pointer that is not one of our buffers, and returns what must be
    /// zeroed first. `None` if the launch cannot wait for the graph.
    #[inline(never)]
    fn place(&mut self, call: &mut Call<'_, '_>, needs: Needs) -> Result<Option<Range<u64>>> {
        let room = host_args::pick_small(call.pointers, false);
        if call.pointers.iter().any(|pointer| {
            pointer.source.is_on_host() && pointer.source.bytes > 0 && !pointer.small
        }) {
            return Ok(None);
        }
        if needs.cudarc {
            foreign::lend(call, 0, &self.stream, &mut |_| Ok(()))?;
            if !call.pointers.iter().all(|pointer| self.outlives_run(pointer)) {
                return Ok(None);
            }
        }
        if room > 0 {
            let Some(arena) = self.arena_with(room)? else { return Ok(None) };
            host_args::put_small(arena, call.pointers, Role::In);
            self.input_bytes[0] += room;
        }
        let sizes = host_args::lay_out(call.pointers);
        let start = if sizes.total > 0 { self.scratch_with(sizes.total)? } else { 0 };
        host_args::place_at(call.pointers, start);
        Ok(Some(start..start + sizes.zeroed as u64))
    }

    fn outlives_run(&self, pointer: &Pointer<'_>) -> bool {
        let Source { place: Place::Cudarc(_), bytes: bytes @ 1.., role } = *pointer.source else {
            return true;
        };
        self.held.iter().any(|(slice, addresses)| {
            (slice.role.writes() || !role.writes())
                && addresses.start <= pointer.address
                && pointer.address + bytes as u64 <= addresses.end
        })
    }

    fn arena_with(&mut self, room: usize) -> Result<Option<&mut Arena>> {
        // A full one cannot start over: it holds the inputs of launches that are not queued yet.
        if self.arenas.last().is_none_or(|arena| arena.room() < room) {
            self.enter()?;
            // Room for as much as last time, so that one mostly suffices.
            let wanted = room.max(self.input_bytes[1]).min(ARENA_BYTES);
            let Some(arena) = self.memory.arenas.take(&self.stream, wanted)? else {
                return Ok(None);
            };
            self.arenas.push(arena);
        }
        Ok(self.arenas.last_mut().map(Box::as_mut))
    }

    fn scratch_with(&mut self, bytes: usize) -> Result<u64> {
        let block = match self.scratch.take().filter(|block| block.bytes >= bytes) {
            Some(block) => block,
            None => {
                self.enter()?;
                let _relaxed = Relaxed::enter()?;
                Arc::new(Block::new(&self.memory.pool, &self.stream, bytes)?)
            }
        };
        keep(&mut self.blocks, &block, Access::WRITE);
        Ok(self.scratch.insert(block).address)
    }

    pub fn flush(&mut self) -> Result<()> {
        let launched = if self.steps.is_empty() { Ok(()) } else { self.launch_graph() };
        self.clear();
        launched
    }

    fn launch_graph(&mut self) -> Result<()> {
        self.enter()?;
        let _relaxed = Relaxed::enter()?;
        let (stream, device) = (&*self.stream, self.memory.device());
        let on = Stream::new(device, stream);
        let graph = self.graphs.update(device, &self.steps, &mut self.stats)?;
        self.blocks.iter().try_for_each(|(block, access)| block.acquire(stream, None, *access))?;
        self.arenas.iter_mut().try_for_each(|arena| arena.send(on))?;

        // cudarc waits when a guard is made and records when it drops. One round on each side of
        // the launch does both, with no list of guards.
        let order_held = |join| {
            for (slice, _) in &self.held {
                if let Place::Cudarc(view) = &slice.place {
                    drop(view.clone().lend(stream, slice.role.writes()));
                }
            }
            foreign::join_untracked(self.held.iter().map(|(slice, _)| slice), stream, on, join)?;
            device.parked_error(stream)
        };
        order_held(Join::Before)?;
        // SAFETY: each step came from an `unsafe` launch, and its memory is alive and ordered.
        unsafe { graph.launch(on) }?;
        self.stats.graphs_launched += 1;
        order_held(Join::After)
    }

    /// Makes no driver call.
    fn clear(&mut self) {
        self.steps.clear();
        self.blocks.clear();
        if !self.arenas.is_empty() {
            self.arenas.drain(..).for_each(|arena| self.memory.arenas.put_back(arena));
            self.input_bytes = [0, self.input_bytes[0]];
        }
    }

    pub fn end_run(&mut self) {
        self.clear();
        self.held.clear();
    }
}

/// Launches that follow each other mostly share buffers, so a short look back finds most repeats.
#[inline]
fn keep(blocks: &mut Vec<(Arc<Block>, Access)>, block: &Arc<Block>, access: Access) {
    match blocks.iter_mut().rev().take(8).find(|(kept, _)| Arc::ptr_eq(kept, block)) {
        Some((_, kept)) => {
            *kept =
                Access { writes: kept.writes || access.writes, whole: kept.whole && access.whole }
        }
        None => blocks.push((block.clone(), access)),
    }
}

//! The launches since the last flush, and the memory that they need.
//!
//! Every list keeps its capacity, so a warm run allocates nothing.

use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::graph_cache::{GraphCache, Steps};
use super::stats::SequenceStats;
use crate::Result;
use crate::driver::{Attributes, ContextId, Deferred, Relaxed, UserStream};
use crate::launch::Call;
use crate::launch::args::{Place, Source};
use crate::launch::resolve::{InArena, Needs, Resolved, SliceUses};
use crate::launch::submit::to_stream;
use crate::memory::{ARENA_BYTES, Access, Arena, DeviceAllocation, Memory, Waiter};

pub(super) struct Recording {
    memory: Arc<Memory>,
    stream: Deferred<Arc<CudaStream>>,
    part: Part,
    graphs: GraphCache,
    pub stats: SequenceStats,
}

/// The launches that will go into one graph.
#[derive(Default)]
struct Part {
    steps: Steps,
    /// Kept alive until the graph is queued. From then on they track their own use.
    buffers: Vec<(Arc<DeviceAllocation>, Access)>,
    /// cudarc's slices that are borrowed for the whole run, with their addresses.
    held: Vec<(Source<'static>, Range<u64>)>,
    /// They hold the host inputs, which go up ahead of the graph.
    #[allow(clippy::vec_box, reason = "they are borrowed from the runtime in boxes")]
    arenas: Vec<Box<Arena>>,
    /// The room that host inputs took in this part, and in the one before.
    input_bytes: [usize; 2],
    /// The launches run one after another, so they all use the same.
    scratch: Option<Arc<DeviceAllocation>>,
}

impl Recording {
    pub fn new(memory: &Arc<Memory>, stream: &Arc<CudaStream>) -> Self {
        Self {
            memory: memory.clone(),
            stream: Deferred::new(ContextId::of(stream.context()), stream.clone()),
            part: Part::default(),
            graphs: GraphCache::default(),
            stats: SequenceStats::default(),
        }
    }

    pub fn begin(&self) -> Result<()> {
        self.memory.context().enter_stream(&self.stream)?.refuse_capture("the run of a `Sequence`")
    }

    pub fn hold(&mut self, source: Source<'static>) {
        // A slice of another context is refused by the launch that uses it, which can name the
        // field.
        if let Place::Cudarc(slice) = &source.place
            && self.memory.context().is(slice.context())
        {
            let start = slice.device_ptr(&self.stream, source.direction.writes()).0;
            let addresses = start..start + source.bytes as u64;
            self.part.held.push((source, addresses));
        }
    }

    #[inline]
    pub fn add(&mut self, call: &mut Call<'_>) -> Result<()> {
        call.kernel.memory.context().require(self.stream.context(), "the sequence")?;
        let on = self.memory.context().enter_stream(&self.stream)?;
        if self.part.add(&self.memory, call, on)? {
            return Ok(());
        }
        self.flush()?;
        self.stats.direct_launches += 1;
        to_stream(call, &self.stream)
    }

    pub fn flush(&mut self) -> Result<()> {
        let launched = if self.part.steps.is_empty() { Ok(()) } else { self.launch_graph() };
        self.part.clear(&self.memory);
        launched
    }

    fn launch_graph(&mut self) -> Result<()> {
        self.begin()?;
        let (on, relaxed) = (self.memory.context().enter_stream(&self.stream)?, Relaxed::enter()?);
        let Part { steps, buffers, held, arenas, .. } = &mut self.part;
        let graph = self.graphs.update(on.current, &relaxed, steps, &mut self.stats)?;
        for (buffer, access) in &*buffers {
            let access = Access { unsplit: false, ..*access };
            buffer.tracker.wait(Waiter::Stream(*on), access)?;
        }
        arenas.iter_mut().try_for_each(|arena| arena.send(*on))?;
        let mut slices = SliceUses::new(on, None);
        for (source, _) in &*held {
            if let Place::Cudarc(slice) = &source.place {
                slices.add(slice, source.direction.writes())?;
            }
        }
        // SAFETY: each step came from a `Call`, and its memory is alive and ordered.
        let queued = slices
            .around(|| unsafe { graph.launch(*on) }.map(|()| self.stats.graphs_launched += 1));
        buffers.iter().for_each(|(it, access)| it.tracker.stamp(on, None, *access));
        arenas.drain(..).for_each(|arena| self.memory.arenas.put_back(arena));
        queued.and(self.memory.pool.timelines.after_launch(on))
    }

    pub fn end_run(&mut self) {
        self.part.clear(&self.memory);
        self.part.held.clear();
    }
}

impl Part {
    /// Says whether the launch can wait for the graph.
    #[inline]
    fn add(&mut self, memory: &Memory, call: &mut Call<'_>, on: UserStream<'_>) -> Result<bool> {
        let needs = Needs::of(call, InArena::Inputs)?;
        let Attributes { priority, cooperative, programmatic, .. } = call.config.attributes;
        let (room, bytes) = (needs.arena_bytes, needs.temporary_bytes);
        if priority.is_some() || cooperative || programmatic || needs.copies(call) {
            return Ok(false);
        }
        // A full arena cannot start over: it holds the inputs of launches that are not queued yet.
        if room > 0 && self.arenas.last().is_none_or(|arena| arena.room() < room) {
            // Room for as much as last time, so that one mostly suffices.
            let wanted = room.max(self.input_bytes[1]).min(ARENA_BYTES);
            let Some(arena) = memory.arenas.take(on, wanted)? else { return Ok(false) };
            self.arenas.push(arena.detach());
        }
        self.input_bytes[0] += room;
        let scratch = if bytes > 0 { self.scratch_with(memory, on, bytes)? } else { 0 };
        let mut arena = if room > 0 { self.arenas.pop() } else { None };
        let joined = Resolved::with(
            call,
            &needs,
            (on, None),
            (arena.as_deref_mut(), scratch),
            |resolved, _| {
                resolved.slices.forget();
                if !resolved
                    .arguments
                    .iter()
                    .all(|each| self.outlives_run(each.source, each.address))
                {
                    return Ok(false);
                }
                self.steps.push(resolved.call, resolved.zeroed.clone());
                resolved
                    .regions()
                    .for_each(|(it, writes)| self.keep(it.allocation, it.access(writes)));
                Ok(true)
            },
        );
        self.arenas.extend(arena);
        joined
    }

    fn outlives_run(&self, source: &Source<'_>, address: u64) -> bool {
        let Source { place: Place::Cudarc(_), bytes: bytes @ 1.., direction } = *source else {
            return true;
        };
        self.held.iter().any(|(slice, addresses)| {
            (slice.direction.writes() || !direction.writes())
                && addresses.start <= address
                && address + bytes as u64 <= addresses.end
        })
    }

    fn scratch_with(&mut self, memory: &Memory, on: UserStream<'_>, bytes: usize) -> Result<u64> {
        let scratch = match self.scratch.take().filter(|scratch| scratch.bytes >= bytes) {
            Some(scratch) => scratch,
            None => Arc::new(DeviceAllocation::new(&memory.pool, on, bytes)?),
        };
        self.keep(&scratch, scratch.tracker.all);
        Ok(self.scratch.insert(scratch).address)
    }

    /// Launches that follow each other mostly share buffers, so a short look back finds most
    /// repeats.
    #[inline]
    fn keep(&mut self, buffer: &Arc<DeviceAllocation>, access: Access) {
        match self.buffers.iter_mut().rev().take(8).find(|(kept, _)| Arc::ptr_eq(kept, buffer)) {
            Some((_, kept)) => *kept = kept.union(access),
            None => self.buffers.push((buffer.clone(), access)),
        }
    }

    /// Makes no driver call.
    fn clear(&mut self, memory: &Memory) {
        self.steps.clear();
        self.buffers.clear();
        if !self.arenas.is_empty() {
            self.arenas.drain(..).for_each(|arena| memory.arenas.put_back(arena));
            self.input_bytes = [0, self.input_bytes[0]];
        }
    }
}

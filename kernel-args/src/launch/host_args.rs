//! Device memory for the host arguments and scratch space of one launch.
//!
//! Small host arguments go through the stream's arena. All else shares one temporary block.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use super::call::Pointer;
use super::source::{Place, Role, Source};
use crate::Result;
use crate::driver::{Relaxed, Stream};
use crate::memory::{ARENA_BYTES, Arena, Block, Memory, Span, Temporary};

/// The most that one launch puts in an arena.
pub(super) const SMALL_BYTES: usize = ARENA_BYTES / 4;

/// Past this size, caching an input that is new costs a noticeable part of sending it. That comes
/// sooner for a launch that makes a copy anyway.
const LARGEST_CACHED: usize = 16 << 10;

type Spans = SmallVec<[Span; 8]>;

/// The bytes of a host input that an arena can cache.
#[inline]
pub(super) fn table<'s>(source: &'s Source<'_>) -> Option<&'s [u8]> {
    let Source {
        place: Place::Host { start, dense: true },
        bytes: bytes @ 1..=LARGEST_CACHED,
        role: Role::In,
    } = *source
    else {
        return None;
    };
    // SAFETY: the source borrows the range, and dense elements have no uninitialised bytes.
    Some(unsafe { std::slice::from_raw_parts(start.get(), bytes) })
}

/// Marks the host arguments that suit an arena, and returns the room that they take.
pub(super) fn pick_small(pointers: &mut [Pointer<'_>], outputs_too: bool) -> usize {
    let mut room = 0;
    for pointer in pointers {
        pointer.small = matches!(pointer.source.place, Place::Host { .. })
            && (outputs_too || pointer.source.role == Role::In)
            && (1..=SMALL_BYTES.saturating_sub(room)).contains(&pointer.source.bytes);
        room += if pointer.small { pointer.padded_bytes() } else { 0 };
    }
    room
}

/// Puts the small arguments of one role in the arena, which has room for them.
pub(super) fn put_small(arena: &mut Arena, pointers: &mut [Pointer<'_>], role: Role) {
    let copies_anyway =
        pointers.iter().any(|pointer| pointer.small && pointer.source.role == Role::InOut);
    let largest_cached = if copies_anyway { LARGEST_CACHED / 16 } else { LARGEST_CACHED };
    for pointer in
        pointers.iter_mut().filter(|pointer| pointer.small && pointer.source.role == role)
    {
        let Source { place: Place::Host { start, .. }, bytes, .. } = *pointer.source else {
            continue;
        };
        pointer.address = match table(pointer.source) {
            Some(table) if bytes <= largest_cached => arena.put_cached(table),
            // SAFETY: the source borrows the range.
            _ if role.reads() => unsafe { arena.put(start, bytes) },
            _ => arena.reserve(bytes),
        };
    }
}

/// The sizes of a shared block. What must be zeroed comes first.
#[derive(Clone, Copy, Default)]
pub(super) struct Sizes {
    pub zeroed: usize,
    pub total: usize,
}

fn shares_block(pointer: &Pointer<'_>) -> bool {
    !pointer.small
        && pointer.source.bytes > 0
        && !matches!(pointer.source.place, Place::Ours(_) | Place::Cudarc(_))
}

/// Sets the address of each pointer that needs room in the shared block to its offset there.
pub(super) fn lay_out(pointers: &mut [Pointer<'_>]) -> Sizes {
    let mut end = 0;
    let [zeroed, total] = [true, false].map(|zeroed| {
        for pointer in pointers.iter_mut().filter(|pointer| shares_block(pointer)) {
            if matches!(pointer.source.place, Place::Scratch { zeroed: true }) == zeroed {
                pointer.address = end as u64;
                end += pointer.padded_bytes();
            }
        }
        end
    });
    Sizes { zeroed, total }
}

/// Turns the offsets from [`lay_out`] into addresses.
pub(super) fn place_at(pointers: &mut [Pointer<'_>], block: u64) {
    pointers
        .iter_mut()
        .filter(|pointer| shares_block(pointer))
        .for_each(|pointer| pointer.address += block);
}

/// The ordinary host arguments in the shared block that go down, or else those that go up.
fn large_spans(pointers: &[Pointer<'_>], down: bool) -> Spans {
    let span = |pointer: &Pointer<'_>| match pointer.source.place {
        Place::Host { start, .. } if travels(pointer, down) => {
            Some(Span { host: start, device: pointer.address, bytes: pointer.source.bytes })
        }
        _ => None,
    };
    pointers.iter().filter_map(span).collect()
}

fn travels(pointer: &Pointer<'_>, down: bool) -> bool {
    shares_block(pointer)
        && if down { pointer.source.role.writes() } else { pointer.source.role.reads() }
}

/// Arguments that are on the device, or queued to go there.
pub(super) struct Staged<'a> {
    memory: &'a Memory,
    stream: &'a Arc<CudaStream>,
    arena: Option<Box<Arena>>,
    block: Temporary<'a>,
    /// Held while there is a block, and so dropped after it. A warm arena needs none.
    _relaxed: Option<Relaxed>,
}

/// Host outputs that wait on the device to be fetched.
pub(super) struct Outputs {
    pub spans: Vec<Span>,
    _block: Block,
}

impl<'a> Staged<'a> {
    /// Gives each host or scratch pointer its address. `blocking` says that the launch will
    /// [collect](Self::collect) its outputs. The context is current, and the stream is not
    /// capturing.
    pub fn new(
        memory: &'a Memory,
        stream: &'a Arc<CudaStream>,
        pointers: &mut [Pointer<'_>],
        blocking: bool,
    ) -> Result<Self> {
        let room = pick_small(pointers, blocking);
        let arena = if room > 0 { memory.arenas.take(stream, room)? } else { None };
        if arena.is_none() {
            pointers.iter_mut().for_each(|pointer| pointer.small = false);
        }
        let sizes =
            if pointers.iter().any(shares_block) { lay_out(pointers) } else { Sizes::default() };
        let _relaxed = (sizes.total > 0).then(Relaxed::enter).transpose()?;
        let mut staged = Self {
            memory,
            stream,
            arena,
            block: Temporary::new(&memory.pool, stream, sizes.total)?,
            _relaxed,
        };
        let on = staged.on();
        if let Some(arena) = &mut staged.arena {
            // In this order, what goes up is one range, and so is what comes back.
            put_small(arena, pointers, Role::In);
            put_small(arena, pointers, Role::InOut);
            arena.send(on)?;
            put_small(arena, pointers, Role::Out);
        }
        if sizes.total > 0 {
            place_at(pointers, staged.block.address);
            staged.copy_pinned(pointers, false)?;
            // SAFETY: the sources borrow the host ranges. The device ranges are inside the block,
            // which is freed in the order of this stream.
            unsafe {
                on.zero(staged.block.address, sizes.zeroed)?;
                memory.transfers.upload(on, &large_spans(pointers, false))?;
            }
        }
        Ok(staged)
    }

    fn on(&self) -> Stream<'a> {
        Stream::new(self.memory.device(), self.stream)
    }

    /// Queues the copies of pinned buffers in one direction, and says if there were any.
    fn copy_pinned(&self, pointers: &[Pointer<'_>], down: bool) -> Result<bool> {
        let mut any = false;
        for pointer in pointers.iter().filter(|pointer| travels(pointer, down)) {
            if let Place::Pinned { start, block } = pointer.source.place {
                let span =
                    Span { host: start, device: pointer.address, bytes: pointer.source.bytes };
                // SAFETY: the span is the buffer and its part of the shared block, and a source
                // that writes is an exclusive borrow.
                unsafe { block.copy(self.stream, self.on(), span, down) }?;
                any = true;
            }
        }
        Ok(any)
    }

    /// Fills the host outputs, if there are any, and waits for that.
    pub fn collect(mut self, pointers: &[Pointer<'_>]) -> Result<()> {
        if !pointers
            .iter()
            .any(|pointer| pointer.source.is_on_host() && pointer.source.role.writes())
        {
            return Ok(());
        }
        let (on, _relaxed) = (self.on(), Relaxed::enter()?);
        let small =
            || pointers.iter().filter(|pointer| pointer.small && pointer.source.role.writes());
        let mut queued = self.copy_pinned(pointers, true)?;
        if let Some((arena, first)) =
            self.arena.as_mut().zip(small().map(|pointer| pointer.address).min())
        {
            arena.fetch(on, first)?;
            queued = true;
        }
        // SAFETY: the sources borrow the host ranges exclusively, and the block is still allocated.
        unsafe { self.memory.transfers.download(on, &large_spans(pointers, true)) }?;
        if queued {
            on.synchronize()?;
        }
        let Some(arena) = self.arena.as_mut().filter(|_| queued) else { return Ok(()) };
        for pointer in small() {
            if let Place::Host { start, .. } = pointer.source.place {
                let fetched = arena.fetched(pointer.address).get();
                // SAFETY: the fetch has finished, and the source borrows the range exclusively.
                unsafe { start.get().copy_from_nonoverlapping(fetched, pointer.source.bytes) };
            }
        }
        // SAFETY: the arena was sent before the launch, and the stream was just waited for.
        unsafe { arena.rewind() };
        Ok(())
    }

    /// Queues the copies into pinned buffers, which can wait for them by themselves. Ordinary host
    /// memory is left for later: its borrow could be forgotten while a copy writes to it.
    pub fn detach(mut self, pointers: &[Pointer<'_>]) -> Result<Option<Outputs>> {
        self.copy_pinned(pointers, true)?;
        let spans = large_spans(pointers, true);
        Ok((!spans.is_empty())
            .then(|| Outputs { spans: spans.into_vec(), _block: self.block.take_block() }))
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if let Some(arena) = self.arena.take() {
            self.memory.arenas.put_back(arena);
        }
    }
}

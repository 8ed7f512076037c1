//! A call whose pointers all have addresses.

use std::ops::Range;

use smallvec::SmallVec;

use super::needs::{LARGEST_CACHED, Needs, Route};
use super::slice_uses::SliceUses;
use crate::Result;
use crate::driver::{Capture, UserStream};
use crate::launch::args::{Direction, Place, Source};
use crate::launch::call::{Call, Pointer};
use crate::launch::guard;
use crate::memory::{Access, Arena, DEVICE_ALIGN, Region, Waiter};

/// A pointer argument, and where on the device it is.
pub(crate) struct Argument<'a> {
    pub source: &'a Source<'a>,
    pub address: u64,
    pub(super) route: Route,
}

impl Argument<'_> {
    pub fn access(&self) -> Access {
        let (start, end) = (self.address, self.address + self.source.bytes as u64);
        Access { start, end, writes: self.source.direction.writes(), unsplit: false }
    }
}

pub(crate) struct Resolved<'r, 'c> {
    pub call: &'r mut Call<'c>,
    /// One for each of the call's pointers.
    pub arguments: SmallVec<[Argument<'r>; 32]>,
    /// Scratch space that must be zeroed before the kernel runs.
    pub zeroed: Range<u64>,
    pub(super) on: UserStream<'r>,
    pub slices: SliceUses<'r>,
}

impl<'r, 'c> Resolved<'r, 'c> {
    /// Resolves the call, and hands it to `consume`: it is too large to return cheaply. The small
    /// host inputs are put in `arena`, which does not send them yet.
    ///
    /// The arena has the room that `needs` asks for, and `temporary` is the address of as much
    /// memory as it asks for.
    #[inline(always)]
    pub fn with<R>(
        call: &'r mut Call<'c>,
        needs: &Needs,
        (on, capture): (UserStream<'r>, Option<Capture>),
        (mut arena, temporary): (Option<&mut Arena>, u64),
        consume: impl FnOnce(&mut Self, Option<&mut Arena>) -> Result<R>,
    ) -> Result<R> {
        let (pointers, zeroed) = (call.pointers, temporary..temporary + needs.zeroed_bytes as u64);
        let (mut next_zeroed, mut next_other) = (zeroed.start, zeroed.end);
        let mut this = Self {
            call,
            arguments: SmallVec::new(),
            zeroed,
            on,
            slices: SliceUses::new(on, capture),
        };
        for (&Pointer { source, .. }, &route) in pointers.iter().zip(&needs.routes) {
            let address = match &source.place {
                Place::Ours(region) => region.address,
                Place::Address { address, .. } => *address,
                Place::Cudarc(slice) => this.slices.add(slice, source.direction.writes())?,
                _ if route == Route::Temporary => {
                    let next = if source.is_zeroed() { &mut next_zeroed } else { &mut next_other };
                    let end = *next + source.bytes.next_multiple_of(DEVICE_ALIGN) as u64;
                    std::mem::replace(next, end)
                }
                _ => 0,
            };
            this.arguments.push(Argument { source, address, route });
        }
        if let Some(arena) = &mut arena {
            put_in(arena, &mut this.arguments);
        }
        for (pointer, argument) in pointers.iter().zip(&this.arguments) {
            this.call.set_address(pointer, argument.address)?;
        }
        consume(&mut this, arena)
    }

    /// The ranges of our buffers that the kernel uses, and whether it writes them.
    pub fn regions(&self) -> impl Iterator<Item = (Region<'r>, bool)> {
        self.arguments.iter().filter_map(|argument| argument.source.region())
    }

    /// Orders the stream after the earlier uses of every buffer, and queues the kernel.
    ///
    /// # Safety
    ///
    /// The arena and the temporary memory are filled in the order of the stream, and stay allocated
    /// until the kernel has run. Under a capture, so do our buffers, at each replay.
    #[inline(always)]
    pub unsafe fn launch(&mut self, capture: Option<Capture>) -> Result<()> {
        let (call, on, Range { start, end }) = (&mut *self.call, self.on, self.zeroed.clone());
        call.wait(Waiter::on(*on, capture))?;
        // SAFETY: the zeroed range is in the temporary memory, and all else is ordered.
        let mut queued = self.slices.around(|| unsafe {
            on.zero(start, (end - start) as usize)?;
            let Some(guard) = &call.memory.guard else { return call.launch(*on) };
            if capture.is_some() {
                guard::warn_of_capture(guard, call);
                return call.launch(*on);
            }
            guard::launch(guard, call, &mut self.arguments.iter().map(|it| it.address), *on)
        });
        for (region, writes) in self.regions() {
            region.stamp(on, capture, writes);
            // The caller sees to the timelines of the kernel's own runtime.
            if !std::ptr::eq(region.memory, self.call.memory) {
                queued = queued.and(region.memory.pool.timelines.after_launch(on));
            }
        }
        queued
    }
}

/// In this order of directions, what goes up is one range, and so is what comes back.
fn put_in(arena: &mut Arena, arguments: &mut [Argument<'_>]) {
    let is_small = |argument: &Argument<'_>, direction| {
        argument.route == Route::Arena && argument.source.direction == direction
    };
    let copies_anyway = arguments.iter().any(|argument| is_small(argument, Direction::InOut));
    let largest_cached = if copies_anyway { LARGEST_CACHED / 16 } else { LARGEST_CACHED };
    for direction in [Direction::In, Direction::InOut, Direction::Out] {
        for argument in arguments.iter_mut().filter(|argument| is_small(argument, direction)) {
            let Source { place: Place::Host { start, .. }, bytes, .. } = *argument.source else {
                continue;
            };
            argument.address = match argument.source.table(largest_cached) {
                Some(table) => arena.put_cached(table),
                // SAFETY: the source borrows the range.
                None if direction.reads() => unsafe { arena.put(start, bytes) },
                None => arena.reserve(bytes),
            };
        }
    }
}

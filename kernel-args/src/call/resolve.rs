//! Gives each pointer of a call its address.
//!
//! [`Resolved`] does so for any call, in the memory that its [`Needs`] ask for. The functions before
//! it do so for the common calls that need next to nothing.

use std::ops::Range;

use smallvec::SmallVec;

use super::args::{Direction, Encoding, Place, Source};
use super::needs::{LARGEST_CACHED, Needs, Route};
use super::packed::{Call, Pointer};
use super::slice_uses::SliceUses;
use crate::Result;
use crate::driver::{Capture, UserStream, seldom};
use crate::memory::{Arena, DEVICE_ALIGN, Region};

/// Fills in a pointer, or the tensor map around it.
#[inline(always)]
pub(crate) fn set_address(call: &mut Call<'_>, pointer: &Pointer<'_>, address: u64) -> Result<()> {
    let out = &mut call.params[pointer.offset..];
    let Some(encoding) = pointer.encoding else {
        out[..8].copy_from_slice(&address.to_ne_bytes());
        return Ok(());
    };
    encoding.write(call.memory.context(), address, out).map_err(|error| call.blame(pointer, error))
}

/// The pointers that [`in_place`] has left.
#[derive(Default)]
pub(crate) struct Rest {
    /// For [`slices`].
    pub has_slices: bool,
    /// For [`tables`], which needs this room in an arena.
    pub table_bytes: usize,
}

/// Resolves our buffers that are `ready` for reading or writing, and cudarc's slices that need no
/// order. `None` if the call has to be [`Resolved`].
#[inline(always)]
pub(crate) fn in_place(
    call: &mut Call<'_>,
    on: &UserStream<'_>,
    mut ready: impl FnMut(&Region<'_>, bool) -> bool,
) -> Result<Option<Rest>> {
    let mut rest = Rest::default();
    for pointer @ &Pointer { source, encoding, .. } in call.pointers {
        if encoding.is_some_and(|it| !matches!(it, Encoding::Listed)) {
            seldom();
            return Ok(None);
        }
        if let Place::Ours(region) = &source.place
            && std::ptr::eq(region.memory, call.memory)
            && ready(region, source.direction.writes())
        {
            set_address(call, pointer, region.address)?;
            continue;
        }
        seldom();
        match (&source.place, source.table(LARGEST_CACHED)) {
            (Place::Cudarc(slice), _) if slice.needs_no_order(*on) => {
                set_address(call, pointer, slice.untracked_address())?
            }
            (Place::Cudarc(slice), _) if on.current.is(slice.context()) => rest.has_slices = true,
            (_, Some(table)) => rest.table_bytes += table.len().next_multiple_of(DEVICE_ALIGN),
            _ => return Ok(None),
        }
    }
    Ok(Some(rest))
}

#[inline(always)]
pub(super) fn slices<'c: 'u, 'u>(call: &mut Call<'c>, uses: &mut SliceUses<'u>) -> Result<()> {
    for pointer @ Pointer { source, .. } in call.pointers {
        if let Place::Cudarc(slice) = &source.place {
            set_address(call, pointer, uses.add(slice, source.direction.writes())?)?;
        }
    }
    Ok(())
}

#[inline(always)]
pub(super) fn tables(call: &mut Call<'_>, arena: &mut Arena) -> Result<()> {
    for pointer in call.pointers {
        if let Some(table) = pointer.source.table(LARGEST_CACHED) {
            set_address(call, pointer, arena.put_cached(table))?;
        }
    }
    Ok(())
}

/// A pointer argument, and where on the device it is.
pub(crate) struct Argument<'a> {
    pub source: &'a Source<'a>,
    pub address: u64,
    pub(super) route: Route,
}

pub(crate) struct Resolved<'r, 'c> {
    pub call: &'r mut Call<'c>,
    /// One for each of the call's pointers.
    pub arguments: SmallVec<[Argument<'r>; 32]>,
    /// What must be zeroed before the kernel runs: in the temporary memory, and in the arena.
    pub zeroed: [Range<u64>; 2],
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
        let pool = &*call.memory.pool;
        let mut this = Self {
            call,
            arguments: SmallVec::new(),
            zeroed: [zeroed, 0..0],
            on,
            slices: SliceUses::new(on, capture, pool),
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
            this.zeroed[1] = put_in(arena, &mut this.arguments);
        }
        for (pointer, argument) in pointers.iter().zip(&this.arguments) {
            set_address(this.call, pointer, argument.address)?;
        }
        consume(&mut this, arena)
    }
}

/// In this order of directions, what goes up is one range, and so is what comes back. Returns
/// the range of the outputs.
fn put_in(arena: &mut Arena, arguments: &mut [Argument<'_>]) -> Range<u64> {
    let is_small = |argument: &Argument<'_>, direction| {
        argument.route == Route::Arena && argument.source.direction == direction
    };
    let copies_anyway = arguments.iter().any(|argument| is_small(argument, Direction::InOut));
    let largest_cached = if copies_anyway { LARGEST_CACHED / 16 } else { LARGEST_CACHED };
    let mut start = 0;
    for direction in [Direction::In, Direction::InOut, Direction::Out] {
        start = arena.reserve(0);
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
    start..arena.reserve(0)
}

//! The fast path: a launch that needs no memory of its own, and no wait for our buffers.

use crate::Result;
use crate::driver::{UserStream, seldom};
use crate::launch::args::Place;
use crate::launch::call::Call;
use crate::launch::resolve::{LARGEST_CACHED, SliceUses};
use crate::memory::{DEVICE_ALIGN, SMALL_BYTES, now};

/// Launches, if each pointer is to a buffer that needs no ordering on this stream, but for cudarc's
/// slices or else small host inputs. Says whether it did.
#[inline(always)]
pub(super) fn launch(call: &mut Call<'_>, on: UserStream<'_>) -> Result<bool> {
    let (key, stamp, mut room, mut has_slices) = (on.key(), now(), 0, false);
    for pointer in call.pointers {
        let (source, place) = (pointer.source, &pointer.source.place);
        if pointer.encoding.is_some() {
            seldom();
            return Ok(false);
        }
        if let Place::Ours(region) = place
            && std::ptr::eq(region.memory, call.memory)
            && region.try_stamp(key, source.direction.writes(), stamp)
        {
            call.set_address(pointer, region.address)?;
            continue;
        }
        seldom();
        match (place, source.table(LARGEST_CACHED)) {
            (Place::Cudarc(slice), _) if slice.needs_no_order(on) => {
                call.set_address(pointer, slice.untracked_address())?
            }
            (Place::Cudarc(slice), _) if on.current.is(slice.context()) => has_slices = true,
            (_, Some(table)) => room += table.len().next_multiple_of(DEVICE_ALIGN),
            _ => return Ok(false),
        }
    }
    let queued = if room == 0 && !has_slices {
        // SAFETY: every pointer has its address, and is ordered by being on this stream.
        unsafe { call.launch(*on) }.map(|()| true)
    } else {
        seldom();
        match (room, has_slices) {
            (0, _) => with_slices(call, on).map(|()| true),
            (_, false) => with_tables(call, on, room),
            _ => return Ok(false),
        }
    };
    // The early stamps hold unless the clock has ticked meanwhile.
    if now() != stamp || call.memory.pool.timelines.records(key) {
        return stamp_and_record(call, on, queued);
    }
    queued
}

/// A library that fails may have queued some of its work, so that is stamped too.
#[cold]
#[inline(never)]
fn stamp_and_record(call: &Call<'_>, on: UserStream<'_>, queued: Result<bool>) -> Result<bool> {
    for (region, writes) in call.pointers.iter().filter_map(|pointer| pointer.source.region()) {
        // Another stream may have begun to use it meanwhile.
        if !region.try_stamp(on.key(), writes, now()) {
            region.stamp(on, None, writes);
        }
    }
    let recorded = call.memory.pool.timelines.after_launch(on);
    queued.and_then(|launched| recorded.map(|()| launched))
}

#[inline(never)]
fn with_slices(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    let mut slices = SliceUses::new(on, None);
    for pointer in call.pointers {
        if let Place::Cudarc(slice) = &pointer.source.place {
            call.set_address(pointer, slices.add(slice, pointer.source.direction.writes())?)?;
        }
    }
    // SAFETY: as above, and the slices are ordered around it.
    slices.around(|| unsafe { call.launch(*on) })
}

#[inline(never)]
fn with_tables(call: &mut Call<'_>, on: UserStream<'_>, room: usize) -> Result<bool> {
    let arenas = &call.memory.arenas;
    let arena = if room <= SMALL_BYTES { arenas.take(on, room)? } else { None };
    let Some(mut arena) = arena else { return Ok(false) };
    for pointer in call.pointers {
        if let Some(table) = pointer.source.table(LARGEST_CACHED) {
            call.set_address(pointer, arena.put_cached(table))?;
        }
    }
    arena.send(*on)?;
    // SAFETY: as above, and the arena is ours until the launch is queued behind its copy.
    unsafe { call.launch(*on) }.map(|()| true)
}

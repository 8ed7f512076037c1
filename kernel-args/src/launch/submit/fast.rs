//! The fast path: a launch whose pointers need nothing but their addresses.

use crate::Result;
use crate::driver::UserStream;
use crate::launch::args::Place;
use crate::launch::call::Call;
use crate::launch::resolve::LARGEST_CACHED;
use crate::memory::{DEVICE_ALIGN, SMALL_BYTES, now};

/// Launches, if each pointer is to a buffer that needs no ordering on this stream or to a small
/// host input, whose address comes from the arena. Says whether it did.
#[inline(always)]
pub(super) fn launch(call: &mut Call<'_>, on: UserStream<'_>) -> Result<bool> {
    let (key, stamp, mut room) = (on.key(), now(), 0);
    for pointer in call.pointers {
        let address = match &pointer.source.place {
            _ if pointer.encoding.is_some() => return Ok(false),
            Place::Ours(region)
                if std::ptr::eq(region.memory, call.memory)
                    && region.try_stamp(key, pointer.source.direction.writes(), stamp) =>
            {
                region.address
            }
            Place::Cudarc(slice) if slice.needs_no_order(on) => slice.untracked_address(),
            _ => {
                let Some(table) = pointer.source.table(LARGEST_CACHED) else { return Ok(false) };
                room += table.len().next_multiple_of(DEVICE_ALIGN);
                continue;
            }
        };
        call.set_address(pointer, address)?;
    }
    let queued = match room {
        // SAFETY: every pointer has its address, and is ordered by being on this stream.
        0 => unsafe { call.launch(*on) }.map(|()| true),
        _ => with_tables(call, on, room),
    };
    // The early stamps hold unless the clock has ticked meanwhile.
    if now() != stamp || call.memory.pool.timelines.records(key) {
        return stamp_and_record(call, on, queued);
    }
    queued
}

/// A library that fails may have queued some of its work, so that is stamped too.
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

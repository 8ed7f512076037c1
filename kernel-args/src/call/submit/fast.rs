//! The fast path: a launch that needs no memory of its own, and no wait for our buffers.

use crate::Result;
use crate::call::resolve::{self, Rest};
use crate::call::{Call, SliceUses};
use crate::driver::{UserStream, seldom};
use crate::memory::{Arena, SMALL_BYTES, now};

/// Launches, if each pointer is to a buffer that needs no ordering on this stream, but for cudarc's
/// slices or else small host inputs. Says whether it did.
#[inline(always)]
pub(crate) fn at_once(call: &mut Call<'_>, on: &UserStream<'_>) -> Result<bool> {
    let (key, stamp, timelines) = (on.key(), now(), &*call.memory.pool.timelines);
    let rest = resolve::in_place(call, on, |region, writes| region.try_stamp(key, writes, stamp))?;
    let Some(Rest { has_slices, table_bytes: room }) = rest else { return Ok(false) };
    let queued = if room == 0 && !has_slices {
        // SAFETY: every pointer has its address, and is ordered by being on this stream.
        unsafe { call.launch(**on) }
    } else {
        seldom();
        let arenas = &call.memory.arenas;
        match (room, has_slices) {
            (0, _) => with_slices(call, on),
            (..=SMALL_BYTES, false) => match arenas.take(*on, room)? {
                Some(mut arena) => with_tables(call, *on, &mut arena),
                None => return Ok(false),
            },
            _ => return Ok(false),
        }
    };
    // The early stamps hold unless the clock has ticked meanwhile.
    if now() != stamp || timelines.records(key) {
        return queued.and(stamp_and_record(call, *on)).map(|()| true);
    }
    queued.map(|()| true)
}

/// A library that fails may have queued some of its work, so that is stamped too.
#[cold]
#[inline(never)]
fn stamp_and_record(call: &Call<'_>, on: UserStream<'_>) -> Result<()> {
    for (region, writes) in call.regions() {
        // Another stream may have begun to use it meanwhile.
        if !region.try_stamp(on.key(), writes, now()) {
            region.stamp(on, None, writes);
        }
    }
    call.memory.pool.timelines.after_launch(on)
}

#[inline(never)]
fn with_slices(call: &mut Call<'_>, &on: &UserStream<'_>) -> Result<()> {
    let mut slices = SliceUses::new(on, None, &call.memory.pool);
    resolve::slices(call, &mut slices)?;
    // SAFETY: as above, and the slices are ordered around it.
    slices.around(|| unsafe { call.launch(*on) })
}

#[inline(never)]
fn with_tables(call: &mut Call<'_>, on: UserStream<'_>, arena: &mut Arena) -> Result<()> {
    resolve::tables(call, arena)?;
    arena.send(*on)?;
    // SAFETY: as above, and the arena is ours until the launch is queued behind its copy.
    unsafe { call.launch(*on) }
}

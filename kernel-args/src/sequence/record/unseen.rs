//! Whether a call may reach memory in a way that does not lead through us.

use crate::Result;
use crate::call::args::{Direction, Encoding, Place};
use crate::call::{ADDRESSES, BARE, Call, Callee, Pointer};
use crate::driver::{Current, StreamKey};
use crate::kernel::reach::Words;
use crate::memory::Region;

const EXPOSED: &str = "`addr` has given out the address of one of its buffers";
const HELD: &str = "a run on another stream holds one of its slices, and gives that back first";
const NO_IMAGE: &str = "cudarc has loaded its kernel, and can reach that module's variables";
const FOLLOWS: &str = "its kernel follows addresses that it loads, and not from a `PointerList`";
const MAY_HOLD: &str = "one of its buffers may hold addresses, and there is no PTX to tell";

/// Says why, if the callee may find an address in a plain value, in memory or in its module.
#[inline(always)]
pub(super) fn by_callee(call: &Call<'_>, current: Current<'_>) -> Result<Option<&'static str>> {
    if matches!(call.callee, Callee::Kernel(kernel, _) if !kernel.reach.has_image) {
        return Ok(Some(NO_IMAGE));
    }
    if call.has_bare_address(current)? {
        return Ok(Some(BARE));
    }
    Ok(match call.callee {
        Callee::Kernel(kernel, _) if kernel.ptx.is_some() => {
            let Words { follows_anything, lists, .. } = kernel.words();
            let is_own_table = |&offset: &usize| has_bytes(call, offset) && !is_list(call, offset);
            (*follows_anything || lists.iter().any(is_own_table)).then_some(FOLLOWS)
        }
        Callee::Kernel(..) | Callee::Library(_) => {
            let may_hold = call.pointers.iter().any(|it| it.source.may_hold_addresses);
            (may_hold && holds_addresses(call, current)?).then_some(MAY_HOLD)
        }
        Callee::Zero | Callee::Copy => None,
    })
}

/// Says why, if others may reach the memory of one of its pointers.
pub(super) fn by_others(call: &Call<'_>, on: StreamKey) -> Option<&'static str> {
    call.pointers.iter().find_map(|pointer| match &pointer.source.place {
        Place::Address { .. } => Some(BARE),
        Place::Ours(region) => in_region(region, on),
        _ => None,
    })
}

#[inline(always)]
pub(super) fn in_region(region: &Region<'_>, on: StreamKey) -> Option<&'static str> {
    if region.is_exposed() { Some(EXPOSED) } else { region.is_held_elsewhere(on).then_some(HELD) }
}

fn has_bytes(call: &Call<'_>, offset: usize) -> bool {
    call.pointers.iter().any(|it| it.offset == offset && it.source.bytes > 0)
}

fn is_list(call: &Call<'_>, offset: usize) -> bool {
    let is_member = |it: &Pointer<'_>| matches!(it.encoding, Some(Encoding::Listed));
    call.pointers.iter().any(|it| it.offset == offset && is_member(it))
}

/// A table on the host can be looked at. One on the device cannot.
#[inline(never)]
fn holds_addresses(call: &Call<'_>, current: Current<'_>) -> Result<bool> {
    for &Pointer { source, offset, .. } in call.pointers {
        let is_read = source.direction != Direction::Out && source.bytes > 0;
        if !source.may_hold_addresses || !is_read {
            continue;
        }
        let Some(table) = source.table(usize::MAX) else { return Ok(true) };
        let words = table.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        for word in words.filter(|word| ADDRESSES.contains(word) && !is_list(call, offset)) {
            if current.is_allocated(word)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

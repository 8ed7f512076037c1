//! Whether a call may reach memory in a way that does not lead through us.

use crate::Result;
use crate::call::args::{Direction, Encoding, Place};
use crate::call::{ADDRESSES, BARE, Call, Callee, LibraryCall, Pointer};
use crate::driver::{Current, UserStream};
use crate::kernel::reach::Typed;
use crate::ptx::Follows;

const EXPOSED: &str = "`addr` has given out the address of one of its buffers";
const HELD: &str = "a run on another stream holds one of its slices, and gives that back first";
const NO_IMAGE: &str = "cudarc has loaded its kernel, and can reach that module's variables";
const FOLLOWS: &str = "its kernel follows addresses that it loads, and not from a `PointerList`";
const MAY_HOLD: &str = "one of its buffers may hold addresses, and there is no PTX to tell";

/// Says why, if so.
#[inline]
pub(super) fn unseen_memory(call: &Call<'_>, on: UserStream<'_>) -> Result<Option<&'static str>> {
    let (current, mut may_hold_addresses) = (on.current, false);
    for Pointer { source, .. } in call.pointers {
        match source.place {
            Place::Address { .. } => return Ok(Some(BARE)),
            Place::Ours(region) if region.is_exposed() => return Ok(Some(EXPOSED)),
            Place::Ours(region) if region.is_held_elsewhere(on.key()) => return Ok(Some(HELD)),
            _ => may_hold_addresses |= source.may_hold_addresses,
        }
    }
    let follows = match call.callee {
        Callee::Kernel(kernel, _) if !kernel.reach.has_image => return Ok(Some(NO_IMAGE)),
        Callee::Kernel(kernel, _) => {
            let effects = kernel.effects();
            let words = kernel.reach.words(effects);
            for &suspect in &words.suspects {
                if call.is_bare_address(suspect, current)? {
                    return Ok(Some(BARE));
                }
            }
            let is_own_table = |&offset: &usize| has_bytes(call, offset) && !is_list(call, offset);
            // PTX that cannot be read may do anything.
            let follows_any = |_| effects.is_none_or(|it| it.follows == Follows::Anything);
            kernel.ptx.as_ref().map(|ptx| follows_any(ptx) || words.lists.iter().any(is_own_table))
        }
        Callee::Library(library) if library_has_bare_address(call, library, current)? => {
            return Ok(Some(BARE));
        }
        Callee::Library(_) => None,
        Callee::Zero | Callee::Copy => Some(false),
    };
    Ok(match follows {
        Some(follows) => follows.then_some(FOLLOWS),
        None => (may_hold_addresses && holds_addresses(call, current)?).then_some(MAY_HOLD),
    })
}

fn library_has_bare_address(
    call: &Call<'_>,
    library: &LibraryCall<'_>,
    current: Current<'_>,
) -> Result<bool> {
    let mut is_bare = Ok(false);
    for param in library.layout.params().iter().filter(|it| it.may_be_bare_address()) {
        Typed::field((param, &param.offset())).suspects(&mut |suspect| {
            if let Ok(false) = is_bare {
                is_bare = call.is_bare_address(suspect, current);
            }
        });
    }
    is_bare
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

//! Calls inside the user's stream capture.

use crate::call::args::{Direction, Place};
use crate::call::resolve::Resolved;
use crate::call::{Call, Callee, InArena, Needs};
use crate::check::guard;
use crate::driver::{Capture, UserStream};
use crate::memory::{Copies, DeviceAllocation, Owner, SMALL_BYTES, Way};
use crate::{Error, ErrorKind, Result};

/// The graph keeps the kernel and all memory of ours, and gets no allocation node.
#[cold]
pub(crate) fn to_capture(call: &mut Call<'_>, on: UserStream<'_>, capture: Capture) -> Result<()> {
    let owners = || call.regions().filter_map(|(region, _)| region.allocation.owner.as_ref());
    if owners().any(|owner| matches!(owner, Owner::Slice)) {
        on.refuse_capture("a use of the view from `hold_mut`, which a replay could outlive,")?;
    }
    // A variable may have any size.
    let most =
        if !call.is_launch() && owners().next().is_some() { usize::MAX } else { SMALL_BYTES };
    if let Some((way, span)) = call.transfer()
        && (way == Way::Down || span.bytes > most || Copies::around(span).is_some())
    {
        on.refuse_capture("a download, or an upload of a `PinnedBuffer` or of more than 256 KiB,")?;
    }
    let (needs, mut input_bytes) = (Needs::of(call, InArena::None)?, 0);
    for pointer in call.pointers.iter().filter(|pointer| pointer.source.is_on_host()) {
        input_bytes += pointer.source.bytes;
        let is_input = matches!(pointer.source.place, Place::Host { .. })
            && pointer.source.direction == Direction::In;
        if !is_input || input_bytes > most {
            let message = "of host memory, a captured launch takes only slices of up to 256 KiB \
                           that it reads: use a device buffer, or a `Sequence`";
            return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
        }
    }
    if let Some(guard) = call.memory.guard.as_ref().filter(|_| call.is_launch()) {
        guard::warn_of_capture(guard, call);
    }
    let kernel =
        if let Callee::Kernel(kernel, _) = call.callee { Some(kernel.clone()) } else { None };
    let temporary = DeviceAllocation::new(&call.memory.pool, on, needs.temporary_bytes)?;
    Resolved::with(call, &needs, (on, Some(capture)), (None, temporary.address), |resolved, _| {
        let buffers =
            Vec::from_iter(resolved.call.regions().map(|(region, _)| region.allocation.share()));
        on.keep_for(capture, Box::new((kernel, buffers, temporary)))?;
        // SAFETY: the temporary memory is new, and the graph keeps it and the buffers.
        unsafe { resolved.snapshot_inputs().and_then(|()| resolved.launch(Some(capture))) }
    })
}

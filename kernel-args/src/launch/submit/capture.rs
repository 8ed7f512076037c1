//! Launches inside the user's stream capture.

use crate::driver::{Capture, UserStream};
use crate::launch::args::{Direction, Place};
use crate::launch::call::{Call, Callee};
use crate::launch::resolve::{InArena, Needs, Resolved};
use crate::memory::{DeviceAllocation, SMALL_BYTES};
use crate::{Error, ErrorKind, Result};

/// The graph keeps the kernel and all memory of ours, and gets no allocation node.
#[cold]
pub(super) fn launch(call: &mut Call<'_>, on: UserStream<'_>, capture: Capture) -> Result<()> {
    let (needs, mut input_bytes) = (Needs::of(call, InArena::None)?, 0);
    for pointer in call.pointers.iter().filter(|pointer| pointer.source.is_on_host()) {
        input_bytes += pointer.source.bytes;
        let is_input = matches!(pointer.source.place, Place::Host { .. })
            && pointer.source.direction == Direction::In;
        if !is_input || input_bytes > SMALL_BYTES {
            let message = "of host memory, a captured launch takes only slices of up to 256 KiB \
                           that it reads: use a device buffer, or a `Sequence`";
            return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
        }
    }
    let kernel =
        if let Callee::Kernel(kernel, _) = call.callee { Some(kernel.clone()) } else { None };
    let temporary = DeviceAllocation::new(&call.memory.pool, on, needs.temporary_bytes)?;
    Resolved::with(call, &needs, (on, Some(capture)), (None, temporary.address), |resolved, _| {
        let buffers =
            Vec::from_iter(resolved.regions().map(|(region, _)| region.allocation.share()));
        on.keep_for(capture, Box::new((kernel, buffers, temporary)))?;
        // SAFETY: the temporary memory is new, and the graph keeps it and the buffers.
        unsafe { resolved.snapshot_inputs().and_then(|()| resolved.launch(Some(capture))) }
    })
}

//! Launches inside the user's stream capture.

use crate::driver::{Capture, UserStream};
use crate::launch::call::Call;
use crate::launch::resolve::{InArena, Needs, Resolved};
use crate::memory::{DeviceAllocation, Waiter};
use crate::{Error, ErrorKind, Result};

#[cold]
pub(super) fn launch(call: &mut Call<'_>, on: UserStream<'_>, capture: Capture) -> Result<()> {
    let (kernel, needs) = (call.kernel, Needs::of(call, InArena::None)?);
    if let Some(pointer) = call.pointers.iter().find(|pointer| pointer.source.is_on_host()) {
        let message = "host memory cannot be an argument of a captured launch: upload it to a \
                       device buffer before the capture begins, or use a `Sequence`";
        return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
    }
    let pool = &kernel.memory.pool;
    let scratch = DeviceAllocation::new(pool, on, needs.temporary_bytes)?;
    let (tracker, address) = (&scratch.tracker, scratch.address);
    tracker.wait(Waiter::Capture(*on, capture), tracker.all)?;
    Resolved::with(call, &needs, (on, Some(capture)), (None, address), |resolved, _| {
        let buffers =
            Vec::from_iter(resolved.regions().map(|(region, _)| region.allocation.clone()));
        on.keep_for(capture, Box::new((kernel.clone(), buffers, scratch)))?;
        // SAFETY: the graph keeps the buffers and the scratch space.
        unsafe { resolved.launch(Some(capture)) }
    })
}

//! Launches inside the user's stream capture.

use crate::driver::{Capture, Relaxed, UserStream};
use crate::launch::call::Call;
use crate::launch::resolve::{InArena, Needs, Resolved};
use crate::memory::Temporary;
use crate::{Error, ErrorKind, Result};

#[cold]
pub(super) fn launch(call: &mut Call<'_>, on: UserStream<'_>, capture: Capture) -> Result<()> {
    let (kernel, needs) = (call.kernel, Needs::of(call, InArena::None)?);
    if let Some(pointer) = call.pointers.iter().find(|pointer| pointer.source.is_on_host()) {
        let message = "host memory cannot be an argument of a captured launch: upload it to a \
                       device buffer before the capture begins, or use a `Sequence`";
        return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
    }
    let (pool, relaxed) = (&kernel.memory.pool, Relaxed::enter()?);
    let scratch = Temporary::captured(pool, on, &relaxed, capture, needs.temporary_bytes)?;
    let mut resolved = Resolved::new(call, &needs, on, Some(capture), None, scratch.address)?;
    let buffers: Vec<_> = resolved.regions().map(|(region, _)| region.allocation.clone()).collect();
    on.keep_for(capture, Box::new((kernel.clone(), buffers)))?;
    // SAFETY: the graph keeps the buffers, and owns the scratch space.
    unsafe { resolved.launch(Some(capture)) }
}

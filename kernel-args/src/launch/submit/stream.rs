//! Launches on a stream.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{capture, fast};
use crate::Result;
use crate::driver::{Event, Relaxed, UserStream};
use crate::launch::call::Call;
use crate::launch::resolve::{InArena, Needs, Outputs, Resolved};
use crate::memory::{Temporary, Way};

/// Queues the call, and waits for its host outputs.
pub(crate) fn to_stream(call: &mut Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    let on = call.kernel.function.context.enter_stream(stream)?;
    match on.capture()? {
        Some(capture) => capture::launch(call, on, capture),
        None if fast::launch(call, on)? => Ok(()),
        None => launch(call, on, true).map(drop),
    }
}

/// Queues the call. Returns an event for its end, and the host outputs that are still to fetch.
pub(crate) fn to_stream_async(
    call: &mut Call<'_>,
    stream: &Arc<CudaStream>,
) -> Result<(Event, Option<Outputs>)> {
    let on = call.kernel.function.context.enter_stream(stream)?;
    on.refuse_capture("`launch_async`")?;
    let outputs = launch(call, on, false)?;
    Ok((on.record_event()?, outputs))
}

/// Unless it `waits`, outputs in ordinary host memory are left for later: their borrow could be
/// forgotten while a copy writes to them.
#[inline(never)]
fn launch(call: &mut Call<'_>, on: UserStream<'_>, waits: bool) -> Result<Option<Outputs>> {
    let memory = &*call.kernel.memory;
    let mut needs = Needs::of(call, if waits { InArena::All } else { InArena::Inputs })?;
    let mut arena = None;
    if needs.arena_bytes > 0 {
        arena = memory.arenas.take(on, needs.arena_bytes)?;
        if arena.is_none() {
            needs = Needs::of(call, InArena::None)?;
        }
    }
    let relaxed = (needs.temporary_bytes > 0).then(Relaxed::enter).transpose()?;
    let allocate = |relaxed| Temporary::new(&memory.pool, on, relaxed, needs.temporary_bytes);
    let temporary = relaxed.as_ref().map(allocate).transpose()?;
    let address = temporary.as_ref().map_or(0, |temporary| temporary.address);

    let mut resolved = Resolved::new(call, &needs, on, None, arena.as_deref_mut(), address)?;
    arena.iter_mut().try_for_each(|arena| arena.send(*on))?;
    // SAFETY: the arena is ours to the end, and the temporary memory is freed in the order of this
    // stream. The sources borrow the host ranges.
    unsafe {
        if let Some(relaxed) = &relaxed {
            memory.transfers.copy(Way::Up, *on, relaxed, &resolved.copy_pinned(false)?)?;
        }
        resolved.launch(None)?;
        if waits {
            return resolved.download(arena.as_deref_mut()).map(|()| None);
        }
        let spans = resolved.copy_pinned(true)?.into_vec();
        let kept = temporary.filter(|_| !spans.is_empty());
        Ok(kept.map(|mut kept| Outputs { spans, _memory: kept.keep() }))
    }
}

//! Calls on a stream.

use super::host::Outputs;
use crate::Result;
use crate::call::resolve::Resolved;
use crate::call::{Call, InArena, Needs};
use crate::driver::UserStream;
use crate::memory::{DeviceAllocation, Waiter};

/// Queues the call. Unless it `waits` for the host outputs, it returns those still to fetch.
#[inline(never)]
pub(crate) fn to_stream(
    call: &mut Call<'_>,
    on: UserStream<'_>,
    waits: bool,
) -> Result<Option<Outputs>> {
    let (memory, timelines) = (call.memory, &call.memory.pool.timelines);
    let queued = if let Some((way, span)) = call.transfer() {
        call.wait(Waiter::Stream(*on))?;
        // SAFETY: the call borrows both ranges, and the buffer outlives the work that is stamped.
        unsafe { memory.copy(way, on, span) }.and(call.stamp(on, None))
    } else {
        let needs = Needs::of(call, if waits { InArena::All } else { InArena::Inputs })?;
        if needs.arena_bytes > 0 || needs.temporary_bytes > 0 {
            return with_memory(call, on, needs, waits);
        }
        // SAFETY: the call has neither an arena nor temporary memory.
        let launch = |it: &mut Resolved<'_, '_>| unsafe { it.launch(None) };
        Resolved::with(call, &needs, (on, None), (None, 0), |it, _| launch(it))
    };
    // With an event behind each copy, a stream that wants its buffer later waits for no more.
    let recorded = if call.is_launch() { timelines.after_launch(on) } else { timelines.record(on) };
    queued.and(recorded).map(|()| None)
}

#[inline(never)]
fn with_memory(
    call: &mut Call<'_>,
    on: UserStream<'_>,
    mut needs: Needs,
    waits: bool,
) -> Result<Option<Outputs>> {
    let memory = call.memory;
    let (pool, timelines, mut arena) = (&memory.pool, &memory.pool.timelines, None);
    if needs.arena_bytes > 0 {
        arena = memory.arenas.take(on, needs.arena_bytes)?;
        if arena.is_none() {
            needs = Needs::of(call, InArena::None)?;
        }
    }
    let (bytes, mut spans) = (needs.temporary_bytes, Vec::new());
    let temporary = (bytes > 0).then(|| DeviceAllocation::new(pool, on, bytes)).transpose()?;
    let tracker = temporary.as_ref().map(|temporary| &temporary.tracker);
    tracker.map(|it| it.wait(Waiter::Stream(*on), it.all)).transpose()?;

    let supplied = (arena.as_deref_mut(), temporary.as_ref().map_or(0, |it| it.address));
    // SAFETY: the arena and the temporary memory are ours until they are stamped, just below.
    let queued = Resolved::with(call, &needs, (on, None), supplied, |resolved, arena| unsafe {
        resolved.run(arena, (!waits).then_some(&mut spans))
    });
    drop(arena);
    tracker.inspect(|it| it.stamp(on, None, it.all));
    queued.and(timelines.after_launch(on))?;
    match temporary {
        Some(_memory) if !spans.is_empty() => Ok(Some(Outputs { spans, _memory })),
        temporary => temporary.map_or(Ok(()), |temporary| temporary.release(on)).map(|()| None),
    }
}

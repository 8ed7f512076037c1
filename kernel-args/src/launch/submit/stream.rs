//! Launches on a stream.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{capture, fast};
use crate::Result;
use crate::driver::{Event, UserStream, seldom};
use crate::launch::call::Call;
use crate::launch::resolve::{InArena, Needs, Outputs, Resolved};
use crate::memory::{DeviceAllocation, Scopes, Waiter, flush_scope, in_any_scope};

/// A sequence's scope, which takes over the launches on its stream.
pub(crate) trait LaunchScope {
    fn launch(&self, call: &mut Call<'_>, on: UserStream<'_>) -> Result<()>;
}

thread_local!(pub(crate) static LAUNCH_SCOPES: Scopes<dyn LaunchScope> = const { Scopes::new() });

/// Queues the call and waits for its host outputs, unless a scope takes it.
pub(crate) fn to_stream(call: &mut Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    to_entered(call, call.memory.context().enter_stream(stream)?)
}

/// [`to_stream`], once the context is entered.
#[inline(always)]
pub(crate) fn to_entered(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    if on.is_capturing()? {
        seldom();
        return by_itself(call, on);
    }
    if in_any_scope() {
        seldom();
        if let Some(scope) = Scopes::find(&LAUNCH_SCOPES, on) {
            return scope.launch(call, on);
        }
    }
    if call.memory.guard.is_none() && fast::launch(call, on)? {
        return Ok(());
    }
    seldom();
    call.without_lists(|call| launch(call, on, true)).map(drop)
}

/// [`to_stream`] for a call that no scope is to take.
#[inline(never)]
pub(crate) fn by_itself(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    call.without_lists(|call| match on.capture()? {
        Some(capture) => capture::launch(call, on, capture),
        None => launch(call, on, true).map(drop),
    })
}

/// Queues the call. Returns an event for its end, and the host outputs that are still to fetch.
pub(crate) fn to_stream_async(
    call: &mut Call<'_>,
    stream: &Arc<CudaStream>,
) -> Result<(Event, Option<Outputs>)> {
    let on = call.memory.context().enter_stream(stream)?;
    on.refuse_capture("`launch_async`")?;
    flush_scope(on)?;
    let outputs = call.without_lists(|call| launch(call, on, false))?;
    Ok((on.record_event()?, outputs))
}

#[inline(never)]
fn launch(call: &mut Call<'_>, on: UserStream<'_>, waits: bool) -> Result<Option<Outputs>> {
    let needs = Needs::of(call, if waits { InArena::All } else { InArena::Inputs })?;
    if needs.arena_bytes > 0 || needs.temporary_bytes > 0 {
        return launch_with_memory(call, on, needs, waits);
    }
    let timelines = &call.memory.pool.timelines;
    // SAFETY: the call has neither an arena nor temporary memory.
    let queued =
        Resolved::with(call, &needs, (on, None), (None, 0), |it, _| unsafe { it.launch(None) });
    queued.and(timelines.after_launch(on)).map(|()| None)
}

#[inline(never)]
fn launch_with_memory(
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

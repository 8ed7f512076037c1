//! Chooses between a capture, a scope, the guard and the stream.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::packed::Call;
use super::scope;
use super::submit::{self, Outputs};
use crate::Result;
use crate::driver::{Event, UserStream, seldom};
use crate::memory::Guard;

/// Queues or records the call, and waits for its host outputs.
pub(crate) fn send(call: &mut Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    send_entered(call, call.memory.context().enter_stream(stream)?)
}

/// [`send`], once the context is entered.
#[inline(always)]
pub(crate) fn send_entered(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    let is_capturing = on.is_capturing()?;
    let is_plain = !is_capturing && !scope::is_any_open() && call.memory.guard.is_none();
    if is_plain && submit::at_once(call, on)? {
        return Ok(());
    }
    seldom();
    choose(call, on, is_capturing)
}

#[inline(never)]
pub(super) fn choose(call: &mut Call<'_>, on: UserStream<'_>, is_capturing: bool) -> Result<()> {
    let (guard, capture) = (guard_of(call), if is_capturing { on.capture()? } else { None });
    call.expanded(|call| {
        if let Some(capture) = capture {
            return scope::within(on, None, || submit::to_capture(call, on, capture, guard));
        }
        if scope::of(on, |scope| scope.take(call, on, guard.is_some())).transpose()? == Some(true) {
            return Ok(());
        }
        // What a library's closure queues is the library's work, also where it comes through us.
        scope::within(on, None, || {
            let is_plain = guard.is_none() && call.is_launch();
            if is_plain && submit::at_once(call, on)? {
                return Ok(());
            }
            submit::to_stream(call, on, guard, true).map(drop)
        })
    })
}

/// Queues the call. Returns an event for its end, and the host outputs that are still to fetch.
pub(crate) fn send_async(
    call: &mut Call<'_>,
    stream: &Arc<CudaStream>,
) -> Result<(Event, Option<Outputs>)> {
    let (on, guard) = (call.memory.context().enter_stream(stream)?, guard_of(call));
    on.refuse_capture("`launch_async`")?;
    scope::flush(on)?;
    let outputs = call.expanded(|call| submit::to_stream(call, on, guard, false))?;
    Ok((on.record_event()?, outputs))
}

fn guard_of<'c>(call: &Call<'c>) -> Option<&'c Guard> {
    call.memory.guard.as_deref().filter(|_| call.is_launch())
}

//! Chooses between a capture, a scope, the guard and the stream.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::packed::Call;
use super::scope::{self, Otherwise, Why};
use super::submit::{self, Outputs};
use crate::driver::{Event, UserStream, seldom};
use crate::memory::Guard;
use crate::{Error, ErrorKind, Result};

/// Queues or records the call, and waits for its host outputs.
pub(crate) fn send(call: &mut Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    send_entered(call, call.memory.context().enter_stream(stream)?)
}

/// [`send`], once the context is entered.
#[inline(always)]
pub(crate) fn send_entered(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    let is_capturing = on.is_capturing()?;
    let is_plain = !is_capturing && !scope::is_any_open() && call.memory.guard.is_none();
    if is_plain && !call.may_use_variables() && submit::at_once(call, on)? {
        return Ok(());
    }
    seldom();
    choose(call, on, is_capturing)
}

#[inline(never)]
pub(super) fn choose(call: &mut Call<'_>, on: UserStream<'_>, is_capturing: bool) -> Result<()> {
    let guard = guard_of(call);
    let otherwise = match guard {
        _ if is_capturing => Otherwise::Capture,
        Some(_) => Otherwise::Guard,
        None => Otherwise::Stream,
    };
    call.expanded(on, |call| {
        if scope::of(on, |scope| scope.take(call, on, otherwise)).transpose()? == Some(true) {
            return Ok(());
        }
        // What a library's closure queues is the library's work, also where it comes through us.
        scope::within(on, None, || match otherwise {
            Otherwise::Capture if call.memory.pool.timelines.is_in_our_capture(on.key()) => {
                Err(beside_library_call())
            }
            Otherwise::Capture => match on.capture()? {
                Some(capture) => submit::to_capture(call, on, capture, guard),
                None => Err(beside_library_call()),
            },
            Otherwise::Stream if call.is_launch() && submit::at_once(call, on)? => Ok(()),
            _ => submit::to_stream(call, on, guard, true).map(drop),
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
    scope::flush(on, Why(call.caller, "`launch_async` cannot wait for the graph"))?;
    let outputs = call.expanded(on, |call| submit::to_stream(call, on, guard, false))?;
    Ok((on.record_event()?, outputs))
}

fn guard_of<'c>(call: &Call<'c>) -> Option<&'c Guard> {
    call.memory.guard.as_deref().filter(|_| call.is_launch())
}

#[cold]
fn beside_library_call() -> Error {
    let message = "another thread is capturing the stream, as a sequence does for a library call: \
                   give each thread a stream of its own";
    Error::new(ErrorKind::Capture, message)
}

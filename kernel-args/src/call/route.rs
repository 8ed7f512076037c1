//! Chooses between a capture, a scope and the stream, where the guard and the log may watch.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::packed::Call;
use super::scope::{self, Otherwise, Went, Why};
use super::submit::{self, Outputs};
use super::trace;
use crate::driver::{Event, UserStream, seldom};
use crate::{Error, ErrorKind, Result};

/// Queues or records the call, and waits for its host outputs.
pub(crate) fn send(call: &mut Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    send_entered(call, call.memory.context().enter_stream(stream)?)
}

/// [`send`], once the context is entered.
#[inline(always)]
pub(crate) fn send_entered(call: &mut Call<'_>, on: UserStream<'_>) -> Result<()> {
    let is_capturing = on.is_capturing()?;
    let is_plain = !is_capturing && !scope::is_any_open() && !call.memory.is_watched;
    if is_plain && !call.may_use_variables() && submit::at_once(call, &on)? {
        return Ok(());
    }
    seldom();
    choose(call, &on, is_capturing)
}

#[inline(never)]
pub(super) fn choose(call: &mut Call<'_>, on: &UserStream<'_>, is_capturing: bool) -> Result<()> {
    if call.memory.is_watched && call.is_launch() {
        return choose_watched(call, *on, is_capturing);
    }
    let otherwise = if is_capturing { Otherwise::Capture } else { Otherwise::Stream };
    offer(call, on, otherwise, |_, _| {})
}

#[cold]
#[inline(never)]
fn choose_watched(call: &mut Call<'_>, on: UserStream<'_>, is_capturing: bool) -> Result<()> {
    let (otherwise, unscoped) = match call.log() {
        _ if is_capturing => (Otherwise::Capture, Went::Capture),
        _ if call.memory.guard.is_some() => (Otherwise::Guard, Went::Stream),
        Some(log) if log.reducer.is_some() => (Otherwise::Values, Went::Stream),
        _ => (Otherwise::Stream, Went::Stream),
    };
    offer(call, &on, otherwise, |call, went| trace::line(call, on, went.unwrap_or(unscoped)))
}

/// Offers the call to the stream's scope, tells `hear` what that did, and submits it if need be.
#[inline(always)]
fn offer(
    call: &mut Call<'_>,
    on: &UserStream<'_>,
    otherwise: Otherwise,
    hear: impl Fn(&Call<'_>, Option<Went>),
) -> Result<()> {
    call.expanded(
        on,
        #[inline(always)]
        |call| {
            let went = scope::of(*on, |scope| scope.take(call, on, otherwise)).transpose()?;
            hear(call, went);
            if matches!(went, Some(Went::Graph)) { Ok(()) } else { submit(call, *on, otherwise) }
        },
    )
}

#[inline(never)]
fn submit(call: &mut Call<'_>, on: UserStream<'_>, otherwise: Otherwise) -> Result<()> {
    // What a library's closure queues is the library's work, also where it comes through us.
    scope::within(on, None, || match otherwise {
        Otherwise::Capture if call.memory.pool.timelines.is_in_our_capture(on.key()) => {
            Err(beside_library_call())
        }
        Otherwise::Capture => match on.capture()? {
            Some(capture) => submit::to_capture(call, on, capture),
            None => Err(beside_library_call()),
        },
        Otherwise::Stream if call.is_launch() && submit::at_once(call, &on)? => Ok(()),
        _ => submit::to_stream(call, on, true).map(drop),
    })
}

/// Queues the call. Returns an event for its end, and the host outputs that are still to fetch.
pub(crate) fn send_async(
    call: &mut Call<'_>,
    stream: &Arc<CudaStream>,
) -> Result<(Event, Option<Outputs>)> {
    let on = call.memory.context().enter_stream(stream)?;
    on.refuse_capture("`launch_async`")?;
    scope::flush(on, Why(call.caller, "`launch_async` cannot wait for the graph"))?;
    let outputs = call.expanded(&on, |call| {
        if call.memory.is_watched {
            trace::line(call, on, Went::Stream);
        }
        submit::to_stream(call, on, false)
    })?;
    Ok((on.record_event()?, outputs))
}

#[cold]
fn beside_library_call() -> Error {
    let message = "another thread is capturing the stream, as a sequence does for a library call: \
                   give each thread a stream of its own";
    Error::new(ErrorKind::Capture, message)
}

//! Keeps cudarc's slices alive for a safe launch. Their drops free them, which we cannot put off.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use crate::call::args::{CudarcSlice, Place};
use crate::call::scope::{self, Why};
use crate::call::{Call, Pointer};
use crate::driver::StreamKey;
use crate::{Error, ErrorKind, Result};

#[inline(always)]
pub(super) fn slices<'c>(
    call: &Call<'c>,
) -> impl Iterator<Item = (&'c Pointer<'c>, &'c CudarcSlice<'c>)> {
    call.pointers.iter().filter_map(|pointer| match &pointer.source.place {
        Place::Cudarc(slice) => Some((pointer, slice)),
        _ => None,
    })
}

/// Refuses those of cudarc's slices that could be freed before the kernel has run.
#[inline(never)]
pub(super) fn admit_slices(call: &Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    let context = call.memory.context();
    let on = context.enter_stream(stream)?;
    let is_capturing = on.is_capturing()?;
    for (pointer, slice) in slices(call) {
        let blame = |error| call.blame(pointer, error);
        context.require(slice.context(), "the buffer").map_err(blame)?;
        let home = on.current.stream(slice.home());
        let (kind, reason) = if is_capturing {
            (ErrorKind::Capture, "a replay of the capture could outlive it")
        } else if home.key().is_per_thread() {
            (ErrorKind::InvalidValue, "it is of a per-thread stream, so any thread's may free it")
        } else if home.key() != on.key() && home.is_capturing()? {
            (ErrorKind::Capture, "its own stream is capturing, and cannot wait for the kernel")
        } else {
            continue;
        };
        let message = format!(
            "a safe launch cannot take this slice of cudarc's, since {reason}: use a `DeviceBuffer`"
        );
        return Err(blame(Error::new(kind, message)));
    }
    Ok(())
}

/// Makes the stream that frees each slice wait for the kernel. cudarc would wait only for the last
/// reader, and not at all once the streams that it counts are gone.
#[inline(never)]
pub(super) fn hold_back_frees(call: &Call<'_>, stream: &Arc<CudaStream>) -> Result<()> {
    // Whoever turned the tracking off has promised to do this.
    let mut homes = slices(call)
        .filter(|(_, slice)| slice.context().is_event_tracking())
        .map(|(_, slice)| slice.home())
        .filter(|home| StreamKey::of(home) != StreamKey::of(stream))
        .peekable();
    if homes.peek().is_none() {
        return Ok(());
    }
    let on = call.memory.context().enter_stream(stream)?;
    scope::flush(
        on,
        Why(call.caller, "a safe launch has one of cudarc's slices from another stream"),
    )?;
    let ordered = on
        .record_event()
        .and_then(|end| homes.try_for_each(|home| on.current.stream(home).wait_event(&end)));
    ordered.inspect_err(|_| _ = on.drain())
}

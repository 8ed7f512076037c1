//! Sends a call to a stream, capturing or not.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::call::{Call, Needs};
use super::host_args::{self, Staged};
use super::pending::InFlight;
use super::source::Place;
use crate::driver::janitor::{Progress, RELEASES};
use crate::driver::{Capture, Relaxed, Stream};
use crate::memory::Temporary;
use crate::{Error, ErrorKind, Result};

/// # Safety
///
/// As for `Kernel::launch`.
pub(super) unsafe fn submit(call: &mut Call<'_, '_>, stream: &Arc<CudaStream>) -> Result<()> {
    let on = call.kernel.function.device.enter_stream(stream)?;
    let capture = on.capture()?;
    // SAFETY: as the caller promises. Our own buffers have their addresses from the start.
    unsafe {
        if capture.is_none() && call.is_settled_on(on.key()) {
            fire(call, on)
        } else {
            prepare_and_launch(call, stream, on, capture)
        }
    }
}

#[inline(never)]
unsafe fn prepare_and_launch(
    call: &mut Call<'_, '_>,
    stream: &Arc<CudaStream>,
    on: Stream<'_>,
    capture: Option<Capture>,
) -> Result<()> {
    let (memory, needs) = (&call.kernel.memory, call.check()?);
    // SAFETY: as the caller promises, and each branch gives every pointer its address first.
    unsafe {
        if let Some(capture) = capture {
            return captured(call, stream, on, needs, capture);
        }
        if !needs.host && !needs.scratch {
            return launch(call, stream, on, needs);
        }
        let _relaxed = Relaxed::enter()?;
        let staged = Staged::new(memory, stream, call.pointers, true)?;
        launch(call, stream, on, needs)?;
        staged.collect(call.pointers)
    }
}

/// # Safety
///
/// As for `Kernel::launch`, and the result is used only while the host outputs are borrowed.
pub(super) unsafe fn submit_async(
    call: &mut Call<'_, '_>,
    stream: &Arc<CudaStream>,
) -> Result<InFlight> {
    let memory = &call.kernel.memory;
    let on = memory.device().enter_stream(stream)?;
    let needs = call.check()?;
    on.refuse_capture("`launch_async`")?;
    let _relaxed = Relaxed::enter()?;
    // SAFETY: as the caller promises, and staging gives the other pointers their addresses first.
    let outputs = unsafe {
        let staged = Staged::new(memory, stream, call.pointers, false)?;
        launch(call, stream, on, needs)?;
        staged.detach(call.pointers)
    }?;
    Ok(InFlight::new(call.kernel, on.mark()?, outputs))
}

/// Orders the device buffers, and launches.
#[inline(always)]
unsafe fn launch(
    call: &mut Call<'_, '_>,
    stream: &Arc<CudaStream>,
    on: Stream<'_>,
    needs: Needs,
) -> Result<()> {
    acquire(call, stream, None)?;
    if !needs.cudarc {
        // SAFETY: as the caller promises.
        return unsafe { fire(call, on) };
    }
    let parked_error = || if needs.tracked { on.device.parked_error(stream) } else { Ok(()) };
    lend(call, 0, stream, &mut |call| {
        parked_error()?;
        // SAFETY: as the caller promises.
        unsafe { fire(call, on) }
    })?;
    parked_error()
}

#[inline(always)]
fn acquire(call: &Call<'_, '_>, stream: &Arc<CudaStream>, capture: Option<Capture>) -> Result<()> {
    for pointer in &*call.pointers {
        if let Place::Ours(region) = &pointer.source.place {
            let access = region.access(pointer.source.role.writes());
            region
                .block
                .acquire(stream, capture, access)
                .map_err(|error| call.blame(pointer, error))?;
        }
    }
    Ok(())
}

/// Gets the address of each cudarc slice from index `from` on, and calls `then` while all their
/// guards live. Each level of the recursion holds one, so none goes on the heap.
pub(super) fn lend(
    call: &mut Call<'_, '_>,
    from: usize,
    stream: &CudaStream,
    then: &mut dyn FnMut(&mut Call<'_, '_>) -> Result<()>,
) -> Result<()> {
    for index in from..call.pointers.len() {
        let source = call.pointers[index].source;
        if let Place::Cudarc(view) = &source.place {
            let mut view = view.clone();
            let (address, _guard) = view.lend(stream, source.role.writes());
            call.pointers[index].address = address;
            return lend(call, index + 1, stream, then);
        }
    }
    then(call)
}

#[inline(always)]
unsafe fn fire(call: &mut Call<'_, '_>, on: Stream<'_>) -> Result<()> {
    let (kernel, plan) = (call.kernel, call.plan);
    // SAFETY: the layout was checked when the kernel was bound, and the caller vouches for the rest.
    unsafe {
        kernel.function.launch(on, plan.geometry, &plan.attributes, call.finish()?, &kernel.offsets)
    }
}

#[cold]
unsafe fn captured(
    call: &mut Call<'_, '_>,
    stream: &Arc<CudaStream>,
    on: Stream<'_>,
    needs: Needs,
    capture: Capture,
) -> Result<()> {
    if let Some(pointer) = call.pointers.iter().find(|pointer| pointer.source.is_on_host()) {
        let message = "host memory cannot be an argument of a captured launch: upload it to a device \
                       buffer before the capture begins, or use a `Sequence`";
        return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
    }
    let _relaxed = Relaxed::enter()?;
    acquire(call, stream, Some(capture))?;
    if needs.tracked {
        lend_outside_capture(call, stream, on)?;
    } else {
        lend(call, 0, stream, &mut |_| Ok(()))?;
    }
    let ours = call.pointers.iter().filter_map(|pointer| match &pointer.source.place {
        Place::Ours(region) => Some(region.block.clone()),
        _ => None,
    });
    on.keep_for(capture, Box::new((call.kernel.clone(), ours.collect::<Vec<_>>())))?;

    let sizes = host_args::lay_out(call.pointers);
    let scratch = Temporary::captured(&call.kernel.memory.pool, stream, capture, sizes.total)?;
    host_args::place_at(call.pointers, scratch.address);
    // SAFETY: the zeroed range is inside the scratch space, and the caller vouches for the launch.
    unsafe {
        on.zero(scratch.address, sizes.zeroed)?;
        fire(call, on)
    }
}

/// cudarc's tracking waits for events from before the capture, which would spoil it. So a stream
/// outside the capture takes those waits, and the host waits for that.
fn lend_outside_capture(
    call: &mut Call<'_, '_>,
    stream: &CudaStream,
    on: Stream<'_>,
) -> Result<()> {
    let (device, outside) = (on.device.clone(), stream.context().new_stream()?);
    let beside = Stream::new(on.device, &outside);
    let ordered = lend(call, 0, &outside, &mut |_| on.device.parked_error(stream)).and_then(|()| {
        // An event from inside the capture has drawn the stream in, and it must be joined again.
        if beside.is_capturing()? { on.follow(beside) } else { beside.synchronize() }
    });
    RELEASES.post(device.owner(), move |_| match Stream::new(&device, &outside).is_capturing() {
        Ok(true) => Progress::Later,
        _ => Progress::Done,
    });
    ordered
}

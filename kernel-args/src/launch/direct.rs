//! Sends a call to a stream, capturing or not.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::bound::Bound;
use super::call::{Call, Needs};
use super::foreign::{self, Join};
use super::geometry::Plan;
use super::host_args::{self, Staged};
use super::pending::InFlight;
use super::source::Place;
use crate::driver::{Capture, Relaxed, Stream};
use crate::memory::{DEVICE_ALIGN, Temporary};
use crate::{Error, ErrorKind, Result};

/// # Safety
///
/// As for `Kernel::launch`.
pub(super) unsafe fn submit(call: &mut Call<'_, '_>, stream: &Arc<CudaStream>) -> Result<()> {
    let on = call.kernel.function.device.enter_stream(stream)?;
    let capture = on.capture()?;
    let (kernel, plan, mut room) = (&**call.kernel, call.plan, 0);
    let measure = |table: &[u8]| {
        room += table.len().next_multiple_of(DEVICE_ALIGN);
        0
    };
    // SAFETY: as the caller promises, and settled parameters are finished.
    unsafe {
        match call.settle(on, measure).filter(|_| capture.is_none()) {
            Some(params) if room == 0 => send(kernel, plan, on, params),
            Some(_) if room <= host_args::SMALL_BYTES => launch_with_tables(call, stream, on, room),
            _ => prepare_and_launch(call, stream, on, capture),
        }
    }
}

/// A settled launch whose small host inputs take `room` in an arena.
#[inline(never)]
unsafe fn launch_with_tables(
    call: &mut Call<'_, '_>,
    stream: &Arc<CudaStream>,
    on: Stream<'_>,
    room: usize,
) -> Result<()> {
    let (kernel, plan) = (&**call.kernel, call.plan);
    let launched = kernel.memory.arenas.take(stream, room)?.and_then(|mut arena| {
        let params = call.settle(on, |table| arena.put_cached(table));
        // SAFETY: as the caller promises, and the tables go up first.
        let launched = params
            .map(|params| arena.send(on).and_then(|()| unsafe { send(kernel, plan, on, params) }));
        kernel.memory.arenas.put_back(arena);
        launched
    });
    // SAFETY: as the caller promises.
    launched.unwrap_or_else(|| unsafe { prepare_and_launch(call, stream, on, None) })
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
    let stray =
        needs.stray || (needs.tracked && !stream.context().is_managing_stream_synchronization());
    let join = |call: &Call<'_, '_>, join| {
        if stray { foreign::join_untracked(call.sources(), stream, on, join) } else { Ok(()) }
    };
    let parked_error = || if needs.tracked { on.device.parked_error(stream) } else { Ok(()) };
    join(call, Join::Before)?;
    foreign::lend(call, 0, stream, &mut |call| {
        parked_error()?;
        // SAFETY: as the caller promises.
        unsafe { fire(call, on) }
    })?;
    join(call, Join::After)?;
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

#[inline(always)]
unsafe fn fire(call: &mut Call<'_, '_>, on: Stream<'_>) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { send(call.kernel, call.plan, on, call.finish()?) }
}

#[inline(always)]
unsafe fn send(kernel: &Bound, plan: &Plan, on: Stream<'_>, params: &[u8]) -> Result<()> {
    // SAFETY: the layout was checked at bind, and the caller vouches for the rest.
    unsafe { kernel.function.launch(on, &plan.geometry, &plan.attributes, params, &kernel.offsets) }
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
        let message = "host memory cannot be an argument of a captured launch: upload it to a \
                       device buffer before the capture begins, or use a `Sequence`";
        return Err(call.blame(pointer, Error::new(ErrorKind::Capture, message)));
    }
    let _relaxed = Relaxed::enter()?;
    acquire(call, stream, Some(capture))?;
    foreign::join_untracked(call.sources(), stream, on, Join::BeforeCapture)?;
    if needs.tracked && stream.context().is_in_multi_stream_mode() {
        foreign::lend_outside_capture(call, stream, on)?;
    } else {
        foreign::lend(call, 0, stream, &mut |_| Ok(()))?;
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

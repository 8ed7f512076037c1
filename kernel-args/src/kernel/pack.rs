//! Turns an argument struct into a [`Call`], on the stack. It is the only generic step of a launch.

use std::mem::MaybeUninit;
use std::panic::Location;
use std::sync::Arc;

use smallvec::SmallVec;

use super::launch::Launch;
use super::loaded::LoadedKernel;
use crate::call::{Call, Callee, Pointer};
use crate::check::contract::{self, Launched};
use crate::check::footprint;
use crate::{KernelArgs, Layout, Result};

/// Room for the C layout and for the kernel's own, which is shifted by less than the alignment.
const fn most_bytes(layout: &Layout) -> usize {
    if layout.is_over_aligned() { 2 * layout.size() + layout.align() } else { layout.size() }
}

/// Checks the launch, and hands the call to `submit` unless the grid is empty. A launch
/// `is_safe` if it comes from a `SafeKernel`.
///
/// # Safety
///
/// `kernel` was bound to `A`, and if the launch passes the checks, it keeps to the safety section
/// of `Kernel::launch`.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
pub(super) unsafe fn pack<A: KernelArgs, R>(
    kernel: &Arc<LoadedKernel>,
    is_safe: bool,
    launch: Launch,
    args: &mut A,
    submit: impl FnOnce(&mut Call<'_>) -> Result<R>,
) -> Result<Option<R>> {
    let from = (is_safe, Location::caller());
    // The buffers are on the stack. Those for most lists stay within a page, which spares a stack
    // probe. Those for the largest list get a frame of their own, so that no caller pays for them.
    // SAFETY: it needs what this function does.
    let packed = unsafe {
        if const { most_bytes(&A::LAYOUT) <= 2048 && A::LAYOUT.pointers() <= 32 } {
            pack_in::<A, R, 2048, 32>(kernel, from, launch, args, submit)
        } else {
            in_own_frame(|| pack_in::<A, R, { 96 << 10 }, 4096>(kernel, from, launch, args, submit))
        }
    };
    packed.map_err(|error| kernel.blame(error))
}

#[inline(never)]
fn in_own_frame<R>(run: impl FnOnce() -> R) -> R {
    run()
}

/// # Safety
///
/// As for [`pack`].
#[inline(always)]
unsafe fn pack_in<A: KernelArgs, R, const BYTES: usize, const POINTERS: usize>(
    kernel: &Arc<LoadedKernel>,
    (is_safe, caller): (bool, &'static Location<'static>),
    launch: Launch,
    args: &mut A,
    submit: impl FnOnce(&mut Call<'_>) -> Result<R>,
) -> Result<Option<R>> {
    let mut slot = MaybeUninit::uninit();
    let config = kernel.configure(&launch, &mut slot)?;
    contract::check(args, is_safe, || Launched::new(&kernel.limits, &launch, config))?;
    let Some(config) = config else { return Ok(None) };
    // A constant for all but over-aligned lists, so that zeroing takes a few stores.
    let moves = const { A::LAYOUT.is_over_aligned() };
    let mut buffer = [MaybeUninit::<u8>::uninit(); BYTES];
    let bytes = &mut buffer[..A::LAYOUT.size() + if moves { kernel.size } else { 0 }];
    bytes.fill(MaybeUninit::new(0));
    // SAFETY: every byte was just set.
    let mut params = unsafe { &mut *(&raw mut *bytes as *mut [u8]) };
    args.__write(params);
    let mut pointers = SmallVec::<[Pointer<'_>; POINTERS]>::new();
    args.__pointers(&mut |offset, value| pointers.push(Pointer::new(offset, value)));
    if moves {
        params = move_params(&A::LAYOUT, &kernel.offsets, params, &mut pointers);
    }
    footprint::check(kernel, config, params, &pointers)?;
    // SAFETY: binding has checked the layout, and the launch is sound.
    submit(&mut unsafe {
        Call::new(&kernel.memory, (Callee::Kernel(kernel, config), caller), params, &pointers)
    })
    .map(Some)
}

/// Moves each parameter from the C layout at the start of `bytes` to the rest of them, at the
/// offset where the kernel reads it.
#[inline(never)]
fn move_params<'b>(
    layout: &Layout,
    offsets: &[usize],
    bytes: &'b mut [u8],
    pointers: &mut [Pointer<'_>],
) -> &'b mut [u8] {
    let ((packed, moved), params) = (bytes.split_at_mut(layout.size()), layout.params());
    for (param, &offset) in params.iter().zip(offsets) {
        moved[offset..][..param.size()].copy_from_slice(&packed[param.offset()..][..param.size()]);
    }
    for pointer in pointers {
        let index = params.partition_point(|param| param.offset() <= pointer.offset) - 1;
        pointer.offset = pointer.offset - params[index].offset() + offsets[index];
    }
    moved
}

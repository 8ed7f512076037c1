//! One launch on its way to the driver: the packed bytes and the pointers still to be filled in.
//!
//! Only [`pack`] is generic over the argument struct, so hundreds of kernels share one launch path.

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;

use smallvec::SmallVec;

use super::bound::Bound;
use super::geometry::Plan;
use super::source::{Place, Source};
use super::tensor_map::{Encoding, MapSource};
use super::{Launch, host_args};
use crate::driver::Stream;
use crate::memory::DEVICE_ALIGN;
use crate::{Error, ErrorKind, KernelArgs, Layout, Result};

/// A pointer argument, alone or inside a tensor map.
pub(super) struct Pointer<'s> {
    pub source: &'s Source<'s>,
    encoding: Option<&'s Encoding>,
    /// Its offset in the C layout.
    at: u32,
    /// Whether it travels through an arena.
    pub small: bool,
    pub address: u64,
}

impl<'s> Pointer<'s> {
    #[inline]
    fn new(at: usize, value: &'s dyn Any) -> Self {
        let (source, encoding) = match value.downcast_ref::<Source<'static>>() {
            Some(source) => (source, None),
            None => {
                let map =
                    value.downcast_ref::<MapSource>().expect("only these two report themselves");
                (&map.source, Some(&map.encoding))
            }
        };
        let address = if let Place::Ours(region) = &source.place { region.address } else { 0 };
        Self { source, encoding, at: at as u32, small: false, address }
    }

    /// The room that it takes in a block that it shares. `Call::check` has bounded the sum.
    pub fn padded_bytes(&self) -> usize {
        self.source.bytes.next_multiple_of(DEVICE_ALIGN)
    }
}

#[allow(missing_debug_implementations, reason = "it cannot be named outside the crate")]
pub struct Call<'c, 's> {
    pub(super) kernel: &'c Arc<Bound>,
    pub(super) plan: &'c Plan,
    pub(super) pointers: &'c mut [Pointer<'s>],
    /// The C layout, then room for the kernel's own if that differs.
    bytes: &'c mut [u8],
}

/// What a call's pointers point to, apart from our own buffers.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub cudarc: bool,
    /// cudarc records events for one of its slices.
    pub tracked: bool,
    /// cudarc means to track one, and may not: see `foreign::join_untracked`.
    pub stray: bool,
    pub host: bool,
    pub scratch: bool,
}

/// Room for the C layout and for the kernel's own, which is shifted by less than the alignment.
const fn most_bytes(layout: &Layout) -> usize {
    if layout.is_over_aligned() { 2 * layout.size() + layout.align() } else { layout.size() }
}

/// Packs `args` on the stack, and hands the call to `submit` unless the grid is empty.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn pack<A: KernelArgs, R>(
    kernel: &Arc<Bound>,
    launch: Launch,
    args: &mut A,
    submit: impl FnOnce(&mut Call<'_, '_>) -> Result<R>,
) -> Result<Option<R>> {
    // Most lists fit in a frame that stays within a page. The other holds the largest.
    let packed = if const { most_bytes(&A::LAYOUT) <= 2048 && A::LAYOUT.pointers() <= 32 } {
        pack_in::<A, R, 2048, 32>(kernel, launch, args, submit)
    } else {
        pack_large(kernel, launch, args, submit)
    };
    packed.map_err(|error| kernel.blame(error))
}

/// Keeps the large frame out of the caller's.
#[inline(never)]
fn pack_large<A: KernelArgs, R>(
    kernel: &Arc<Bound>,
    launch: Launch,
    args: &mut A,
    submit: impl FnOnce(&mut Call<'_, '_>) -> Result<R>,
) -> Result<Option<R>> {
    pack_in::<A, R, { 96 << 10 }, 4096>(kernel, launch, args, submit)
}

#[inline(always)]
fn pack_in<A: KernelArgs, R, const BYTES: usize, const POINTERS: usize>(
    kernel: &Arc<Bound>,
    launch: Launch,
    args: &mut A,
    submit: impl FnOnce(&mut Call<'_, '_>) -> Result<R>,
) -> Result<Option<R>> {
    // Inlined and borrowed in place, since copying a value that was just stored field by field
    // stalls until the driver's last stores to the GPU have drained.
    let (common, uncommon);
    let plan = if let Some(plan) = kernel.rules.plan_common(&launch) {
        common = plan;
        &common
    } else {
        uncommon = kernel.plan(launch)?;
        let Some(plan) = &uncommon else { return Ok(None) };
        plan
    };
    // A constant for all but over-aligned lists, so that zeroing takes a few stores.
    let moved = if const { A::LAYOUT.is_over_aligned() } { kernel.moved_size } else { None };
    let mut buffer = [MaybeUninit::<u8>::uninit(); BYTES];
    let bytes = &mut buffer[..A::LAYOUT.size() + moved.unwrap_or(0)];
    bytes.fill(MaybeUninit::new(0));
    // SAFETY: every byte was just set.
    let bytes = unsafe { &mut *(std::ptr::from_mut(bytes) as *mut [u8]) };
    args.__write(bytes);
    let mut pointers = SmallVec::<[Pointer<'_>; POINTERS]>::new();
    args.__pointers(&mut |at, value| pointers.push(Pointer::new(at, value)));
    submit(&mut Call { kernel, plan, pointers: &mut pointers, bytes }).map(Some)
}

impl Call<'_, '_> {
    /// The finished parameters, if all that the pointers need on this stream is their addresses.
    /// That is the common launch, which this spares every other pass. `place_table` gives the
    /// address of each small host input.
    #[inline(always)]
    pub(super) fn settle(
        &mut self,
        on: Stream<'_>,
        mut place_table: impl FnMut(&[u8]) -> u64,
    ) -> Option<&[u8]> {
        let key = on.key();
        for pointer in &*self.pointers {
            let address = match (&pointer.source.place, pointer.encoding) {
                (Place::Ours(region), None) if region.is_settled_on(&self.kernel.memory, key) => {
                    region.address
                }
                (Place::Cudarc(view), None) => view.settled_address(on.device, key)?,
                (_, None) => place_table(host_args::table(pointer.source)?),
                _ => return None,
            };
            *self.bytes.get_mut(pointer.at as usize..)?.first_chunk_mut()? = address.to_ne_bytes();
        }
        self.kernel.moved_size.is_none().then_some(self.bytes)
    }

    /// Refuses buffers of another context and sizes that overflow, before anything is queued.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<Needs> {
        let (device, mut needs, mut total) =
            (self.kernel.memory.device(), Needs::default(), 0usize);
        for pointer in &*self.pointers {
            let context = match &pointer.source.place {
                Place::Ours(region) => region.block.pool.device.context(),
                Place::Cudarc(view) => {
                    needs.cudarc = true;
                    let tracked = view.context().is_managing_stream_synchronization();
                    needs.tracked |= tracked;
                    needs.stray |= !tracked && view.context().is_event_tracking();
                    view.context()
                }
                place => {
                    *if matches!(place, Place::Scratch { .. }) {
                        &mut needs.scratch
                    } else {
                        &mut needs.host
                    } = true;
                    total = total.saturating_add(pointer.source.bytes);
                    if isize::try_from(total).is_err() {
                        let message = format!(
                            "the launch needs more than {} bytes of device memory",
                            isize::MAX
                        );
                        return Err(
                            self.blame(pointer, Error::new(ErrorKind::InvalidValue, message))
                        );
                    }
                    continue;
                }
            };
            device.require(context, "the buffer").map_err(|error| self.blame(pointer, error))?;
        }
        Ok(needs)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source<'_>> {
        self.pointers.iter().map(|pointer| pointer.source)
    }

    /// Names the field that holds `pointer`.
    #[cold]
    pub(super) fn blame(&self, pointer: &Pointer<'_>, error: Error) -> Error {
        let field =
            self.kernel.layout.params().iter().rfind(|param| param.offset() <= pointer.at as usize);
        error.about(format_args!("field `{}`", field.map_or("", |param| param.name())))
    }

    /// Fills in the pointers, and returns the parameters as the kernel reads them.
    #[inline(always)]
    pub(super) fn finish(&mut self) -> Result<&[u8]> {
        for pointer in &*self.pointers {
            let at = pointer.at as usize;
            match pointer.encoding {
                None => self.bytes[at..at + 8].copy_from_slice(&pointer.address.to_ne_bytes()),
                Some(encoding) => {
                    let map = self.encode(pointer, encoding)?;
                    self.bytes[at..at + map.len()].copy_from_slice(&map);
                }
            }
        }
        Ok(if self.kernel.moved_size.is_none() { self.bytes } else { self.move_params() })
    }

    #[inline(never)]
    fn encode(&self, pointer: &Pointer<'_>, encoding: &Encoding) -> Result<[u8; 128]> {
        let map = encoding.encode(self.kernel.memory.device(), pointer.address);
        map.map_err(|error| self.blame(pointer, error))
    }

    /// Copies each parameter from its place in the C layout to where the kernel reads it.
    #[inline(never)]
    fn move_params(&mut self) -> &[u8] {
        let (packed, moved) = self.bytes.split_at_mut(self.kernel.layout.size());
        for (param, &offset) in self.kernel.layout.params().iter().zip(&self.kernel.offsets) {
            moved[offset..][..param.size()]
                .copy_from_slice(&packed[param.offset()..][..param.size()]);
        }
        moved
    }
}

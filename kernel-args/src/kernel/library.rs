//! A call into a library such as cuBLAS, made like a launch.

use std::arch::asm;
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use crate::call::args::{Place, Source};
use crate::call::{Call, Callee, LauncherFacts, LibraryCall, Pointer, Site, route};
use crate::check::contract::{self, Launched};
use crate::driver::Stream;
use crate::memory::Memory;
use crate::{Error, ErrorKind, KernelArgs, Result};

/// A call with the bytes of a `handle` is cached. `queue` gets the struct, the parameters as C
/// lays them out, and the stream for a launcher.
///
/// # Safety
///
/// As for `Runtime::library_call`, or with a handle as for `Runtime::cached_library_call`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn library_call<A: KernelArgs>(
    memory: &Arc<Memory>,
    stream: &Arc<CudaStream>,
    (site, handle, launcher): (Site, Option<&[MaybeUninit<u8>]>, Option<&LauncherFacts>),
    mut args: A,
    mut queue: impl FnMut(&mut A, &[u8], Stream<'_>) -> Result<()>,
) -> Result<()> {
    let blame = |error: Error| error.about(LibraryCall::subject(launcher, &A::LAYOUT));
    let on = memory.context().enter_stream(stream).map_err(blame)?;
    contract::check(&mut args, false, Launched::default).map_err(blame)?;
    // A library can ask for the lengths, so they follow the struct, and tell calls apart too.
    let size = const { A::LAYOUT.size() + A::LAYOUT.pointers() * size_of::<usize>() };
    let (is_cached, handle) = (handle.is_some(), handle.unwrap_or_default());
    let size = size + handle.len();
    let (mut few, mut many) = ([0; 256], Vec::new());
    let params = few.get_mut(..size).unwrap_or_else(|| {
        many.resize(size, 0);
        &mut many
    });
    let key = params[size - handle.len()..].as_mut_ptr();
    // SAFETY: there is room for it. The copy may bring uninitialised padding, but the compiler must
    // assume that the assembly has written every byte, so all are plain after it.
    unsafe {
        key.copy_from_nonoverlapping(handle.as_ptr().cast(), handle.len());
        asm!("/* {} */", in(reg) key, options(nostack, preserves_flags));
    }
    let (fields, lengths) = params.split_at_mut(A::LAYOUT.size());
    args.__write(fields);
    // The closure needs the struct, so the call gets copies of its sources.
    let (mut sources, mut has_map) = (SmallVec::<[(usize, Source<'static>); 8]>::new(), false);
    args.__pointers(&mut |offset, value| match value.downcast_ref::<Source<'static>>() {
        Some(source) => sources.push((offset, source.clone())),
        None => has_map = true,
    });
    if has_map {
        return Err(blame(Error::new(
            ErrorKind::InvalidValue,
            "only a kernel can take a tensor map or a texture",
        )));
    }
    debug_assert!(sources.len() <= A::LAYOUT.pointers());
    let mut pointers = SmallVec::<[_; 8]>::new();
    for ((offset, source), length) in sources.iter().zip(lengths.as_chunks_mut().0) {
        *length = source.bytes.to_ne_bytes();
        pointers.push(Pointer::new(*offset, source));
    }

    let panic = RefCell::new(None);
    let mut run = |params: &[u8], on: Stream<'_>| {
        args.__pointers(&mut |offset, value| {
            if let (Some(source), Some(bytes)) =
                (value.downcast_mut::<Source<'static>>(), params[offset..].first_chunk())
            {
                let address = u64::from_ne_bytes(*bytes);
                let placed = Source { place: Place::Address { address, stream }, ..*source };
                // SAFETY: the struct is dropped in this function, and the closure keeps no field.
                *source = unsafe { placed.erase() };
            }
        });
        let queue = || queue(&mut args, params, on);
        // A panic waits until the capture has ended and the buffers know of the work.
        panic.take();
        let queued = catch_unwind(AssertUnwindSafe(queue)).unwrap_or_else(|payload| {
            panic.replace(Some(payload));
            Err(Error::new(ErrorKind::Library, "it panicked"))
        });
        memory.context().enter().and(queued)
    };
    let run = RefCell::new(&mut run);
    let queue = &|params: &[u8], on: Stream<'_>| run.borrow_mut()(params, on);
    let library =
        LibraryCall { site, launcher, layout: A::LAYOUT, is_cached, panic: &panic, queue };
    // SAFETY: the library touches only what the pointers say, in the order of the stream.
    let queued = route::send_entered(
        &mut unsafe {
            Call::new(memory, (Callee::Library(&library), site.location), params, &pointers)
        },
        on,
    );
    if let Some(panic) = panic.take() {
        resume_unwind(panic);
    }
    queued.map_err(blame)
}

//! One launch or library call on its way to the driver. Nothing here is generic over the argument
//! struct, so hundreds of kernels share one launch path.

use std::any::{Any, TypeId};
use std::panic::Location;
use std::sync::Arc;

use super::args::{Encoding, MapSource, Source};
use super::loaded::LoadedKernel;
use crate::driver::{Config, Stream};
use crate::memory::{Memory, Waiter};
use crate::{Error, Layout, Param, Result};

/// A pointer argument, alone or inside a tensor map. Its source has its range and direction.
pub(crate) struct Pointer<'s> {
    pub source: &'s Source<'s>,
    pub encoding: Option<&'s Encoding>,
    /// Where in the parameters it goes.
    pub offset: usize,
}

impl<'s> Pointer<'s> {
    /// From what a `KernelParam` reports.
    #[inline]
    pub fn new(offset: usize, value: &'s dyn Any) -> Self {
        if let Some(source) = value.downcast_ref::<Source<'static>>() {
            return Self { source, encoding: None, offset };
        }
        let map = value.downcast_ref::<MapSource>().expect("only these two report themselves");
        Self { source: &map.source, encoding: Some(&map.encoding), offset }
    }
}

/// The code of a library call: one closure, given at one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub closure: TypeId,
    pub location: &'static Location<'static>,
}

pub(crate) struct LibraryCall<'c> {
    pub site: Site,
    pub layout: Layout,
    /// Queues the work on the addresses in these parameters. It does not unwind.
    pub queue: &'c dyn Fn(&[u8]) -> Result<()>,
}

#[derive(Clone, Copy)]
pub(crate) enum Callee<'c> {
    Kernel(&'c Arc<LoadedKernel>, &'c Config),
    Library(&'c LibraryCall<'c>),
}

/// A launch that is sound to queue, once its pointers have addresses and are ordered.
#[allow(missing_debug_implementations, reason = "it cannot be named outside the crate")]
pub struct Call<'c> {
    pub(crate) memory: &'c Memory,
    pub(crate) callee: Callee<'c>,
    pub(crate) pointers: &'c [Pointer<'c>],
    /// As the callee reads them.
    pub(crate) params: &'c mut [u8],
}

impl<'c> Call<'c> {
    /// # Safety
    ///
    /// `params` holds each of the callee's parameters at its offset, but for those in `pointers`,
    /// and the call keeps to the safety section of [`Kernel::launch`](crate::Kernel::launch).
    #[inline(always)]
    pub(crate) unsafe fn new(
        memory: &'c Memory,
        callee: Callee<'c>,
        params: &'c mut [u8],
        pointers: &'c [Pointer<'c>],
    ) -> Self {
        Self { memory, callee, pointers, params }
    }

    /// Waits for the earlier uses of our buffers that conflict.
    #[inline]
    pub(crate) fn wait(&self, waiter: Waiter<'_>) -> Result<()> {
        for pointer in self.pointers {
            if let Some((region, writes)) = pointer.source.region() {
                region.wait(waiter, writes).map_err(|error| self.blame(pointer, error))?;
            }
        }
        Ok(())
    }

    /// Fills in a pointer, or the tensor map around it.
    #[inline(always)]
    pub(crate) fn set_address(&mut self, pointer: &Pointer<'_>, address: u64) -> Result<()> {
        match pointer.encoding {
            None => self.params[pointer.offset..][..8].copy_from_slice(&address.to_ne_bytes()),
            Some(encoding) => {
                let out = &mut self.params[pointer.offset..];
                let written = encoding.write(self.memory.context(), address, out);
                written.map_err(|error| self.blame(pointer, error))?;
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Every pointer has its address, and its memory is ready in the order of `stream` and stays
    /// allocated until the kernel has run.
    #[inline(always)]
    pub(super) unsafe fn launch(&self, stream: Stream<'_>) -> Result<()> {
        match self.callee {
            Callee::Kernel(kernel, config) => {
                // SAFETY: the parameters are complete, and whoever made the call vouched for it.
                unsafe { kernel.function.launch(stream, config, self.params, &kernel.offsets) }
            }
            Callee::Library(library) => (library.queue)(self.params),
        }
    }

    /// Names the field or argument that holds `pointer`.
    #[cold]
    pub(crate) fn blame(&self, pointer: &Pointer<'_>, error: Error) -> Error {
        error.about(self.argument(pointer))
    }

    /// What a message calls the field or argument that holds `pointer`.
    #[cold]
    pub(crate) fn argument(&self, pointer: &Pointer<'_>) -> String {
        match self.callee {
            Callee::Kernel(kernel, _) => kernel.argument_at(pointer.offset),
            Callee::Library(LibraryCall { layout, .. }) => {
                let param = layout.params().iter().rfind(|it| it.offset() <= pointer.offset);
                format!("field `{}`", param.map_or("", Param::name))
            }
        }
    }
}

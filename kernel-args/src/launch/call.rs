//! One launch on its way to the driver. Nothing here is generic over the argument struct, so
//! hundreds of kernels share one launch path.

use std::any::Any;
use std::sync::Arc;

use super::args::{Encoding, MapSource, Source};
use super::loaded::LoadedKernel;
use crate::driver::{Config, Stream};
use crate::{Error, Result};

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

/// A launch that is sound to queue, once its pointers have addresses and are ordered.
#[allow(missing_debug_implementations, reason = "it cannot be named outside the crate")]
pub struct Call<'c> {
    pub(crate) kernel: &'c Arc<LoadedKernel>,
    pub(crate) config: &'c Config,
    pub(crate) pointers: &'c [Pointer<'c>],
    /// As the kernel reads them.
    pub(crate) params: &'c mut [u8],
}

impl<'c> Call<'c> {
    /// # Safety
    ///
    /// `params` holds each of the kernel's parameters at its offset, but for those in `pointers`,
    /// and the launch keeps to the safety section of [`Kernel::launch`](crate::Kernel::launch).
    #[inline(always)]
    pub(crate) unsafe fn new(
        kernel: &'c Arc<LoadedKernel>,
        config: &'c Config,
        params: &'c mut [u8],
        pointers: &'c [Pointer<'c>],
    ) -> Self {
        Self { kernel, config, pointers, params }
    }

    /// Fills in a pointer, or the tensor map around it.
    #[inline(always)]
    pub(super) fn set_address(&mut self, pointer: &Pointer<'_>, address: u64) -> Result<()> {
        match pointer.encoding {
            None => self.params[pointer.offset..][..8].copy_from_slice(&address.to_ne_bytes()),
            Some(encoding) => {
                let map = encoding.encode(self.kernel.memory.context(), address);
                let map = map.map_err(|error| self.blame(pointer, error))?;
                self.params[pointer.offset..][..map.len()].copy_from_slice(&map);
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
        let LoadedKernel { function, offsets, .. } = &**self.kernel;
        // SAFETY: the parameters are complete, and whoever made the call vouched for the kernel.
        unsafe { function.launch(stream, self.config, self.params, offsets) }
    }

    /// Names the field that holds `pointer`.
    #[cold]
    pub(crate) fn blame(&self, pointer: &Pointer<'_>, error: Error) -> Error {
        let index = self.kernel.offsets.partition_point(|&offset| offset <= pointer.offset) - 1;
        error.about(format_args!("field `{}`", self.kernel.fields[index]))
    }
}

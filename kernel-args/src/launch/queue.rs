//! What a launch is sent to.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::call::Call;
use super::direct;
use crate::Result;

/// Where a launch can go: an `Arc<CudaStream>`, or the [`Run`](crate::Run) of a sequence.
///
/// Code that takes `&impl Queue` works with both. The trait is sealed.
pub trait Queue: Submit {}

pub trait Submit {
    /// # Safety
    ///
    /// As for `Kernel::launch`.
    #[doc(hidden)]
    unsafe fn submit(&self, call: &mut Call<'_, '_>) -> Result<()>;
}

impl Queue for Arc<CudaStream> {}

impl Submit for Arc<CudaStream> {
    #[inline]
    unsafe fn submit(&self, call: &mut Call<'_, '_>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { direct::submit(call, self) }
    }
}

impl<Q: Queue> Queue for &Q {}

impl<Q: Queue> Submit for &Q {
    #[inline]
    unsafe fn submit(&self, call: &mut Call<'_, '_>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { Q::submit(self, call) }
    }
}

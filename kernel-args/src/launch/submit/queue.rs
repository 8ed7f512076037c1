//! What a launch is sent to.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::stream::to_stream;
use crate::Result;
use crate::launch::call::Call;

/// Where a launch can go: an `Arc<CudaStream>`, or the [`Run`](crate::Run) of a sequence.
///
/// Code that takes `&impl Queue` works with both. The trait is sealed.
pub trait Queue: Submit {}

pub trait Submit {
    #[doc(hidden)]
    fn submit(&self, call: &mut Call<'_>) -> Result<()>;

    /// The stream that the calls end up on.
    #[doc(hidden)]
    fn __stream(&self) -> &Arc<CudaStream>;

    /// Whether a call comes before every later use of its buffers.
    #[doc(hidden)]
    fn __keeps_order(&self) -> bool;
}

impl Queue for Arc<CudaStream> {}

impl Submit for Arc<CudaStream> {
    #[inline]
    fn submit(&self, call: &mut Call<'_>) -> Result<()> {
        to_stream(call, self)
    }

    #[inline]
    fn __stream(&self) -> &Arc<CudaStream> {
        self
    }

    #[inline]
    fn __keeps_order(&self) -> bool {
        true
    }
}

impl<Q: Queue> Queue for &Q {}

impl<Q: Queue> Submit for &Q {
    #[inline]
    fn submit(&self, call: &mut Call<'_>) -> Result<()> {
        Q::submit(self, call)
    }

    #[inline]
    fn __stream(&self) -> &Arc<CudaStream> {
        Q::__stream(self)
    }

    #[inline]
    fn __keeps_order(&self) -> bool {
        Q::__keeps_order(self)
    }
}

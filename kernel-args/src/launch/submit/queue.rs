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
}

impl Queue for Arc<CudaStream> {}

impl Submit for Arc<CudaStream> {
    #[inline]
    fn submit(&self, call: &mut Call<'_>) -> Result<()> {
        to_stream(call, self)
    }
}

impl<Q: Queue> Queue for &Q {}

impl<Q: Queue> Submit for &Q {
    #[inline]
    fn submit(&self, call: &mut Call<'_>) -> Result<()> {
        Q::submit(self, call)
    }
}

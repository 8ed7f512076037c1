//! The sequence that the user keeps between runs.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::graph::order::Order;
use super::record::Recorder;
use super::run::Run;
use super::stats::SequenceStats;
use crate::call::scope;
use crate::driver::lock;
use crate::{Error, Runtime};

/// Speeds up a loop that makes many short launches. Wrap the loop's body in [`scope`](Self::scope),
/// and its work goes to the GPU as CUDA graphs, which is several times cheaper than launching it
/// piece by piece.
///
/// The closure supplies every argument anew on each run, so no pointer is ever stale. Only nodes
/// whose arguments or geometry changed are updated. A different list of kernels is launched plainly
/// until it repeats, and then gets a graph of its own.
///
/// ```no_run
/// # use kernel_args::*;
/// # #[derive(KernelArgs)]
/// # struct Scale<'a> { n: i32, by: f32, x: InOut<'a, f32> }
/// # fn main() -> Result<()> {
/// # let runtime = Runtime::new(0)?;
/// # let stream = runtime.context().new_stream()?;
/// # let scale = runtime.load(&[])?.kernel::<Scale>("scale")?;
/// let mut x = runtime.zeros(&stream, 1024)?;
/// let mut sequence = Sequence::new(&runtime, &stream);
/// for step in 0..1000 {
///     sequence.scope(|_| -> Result<()> {
///         for _ in 0..50 {
///             let args = Scale { n: 1024, by: step as f32, x: (&mut x).into() };
///             // SAFETY: the kernel touches the first `n` elements of `x`.
///             unsafe { scale.launch(&stream, Launch::linear(1024), args) }?;
///         }
///         Ok(())
///     })?;
/// }
/// # Ok(())
/// # }
/// ```
pub struct Sequence {
    recorder: Arc<Recorder>,
}

impl Sequence {
    /// A sequence whose runs go to `stream`, which must be of the runtime's context.
    pub fn new(runtime: &Runtime, stream: &Arc<CudaStream>) -> Self {
        Self { recorder: Recorder::new(&runtime.memory, stream) }
    }

    /// Lets steps overlap unless one writes a range of memory that the other uses. Library calls
    /// stay in order among themselves.
    ///
    /// # Safety
    ///
    /// In every run, the steps depend on each other only through their pointer arguments: not
    /// through a [`DeviceAddr`](crate::DeviceAddr), a `__device__` variable or an address that is
    /// stored in a buffer, unless they [flush](Run::flush) in between.
    #[must_use]
    pub unsafe fn parallel(self) -> Self {
        lock(&self.recorder.state).order = Some(Order::default());
        self
    }

    /// Calls `work`, whose launches on the sequence's stream join its graphs. So do
    /// [library calls](Runtime::library_call), and the small uploads, copies and zeroing of our
    /// buffers. Does not wait for the GPU.
    ///
    /// The results are those of the same calls made one by one. Any other use of one of our buffers
    /// that conflicts with a recorded step queues the steps first, whether it comes from cuBLAS,
    /// cudarc, another stream or another thread.
    ///
    /// # What a scope cannot see
    ///
    /// Call [`Run::flush`] before anything that must follow the steps and does not go through one
    /// of our buffers: recording an event, waiting for the stream, or a use of a bare address or of
    /// a [held](Run::hold_mut) slice that comes from outside this crate or goes to another stream.
    ///
    /// # Errors
    ///
    /// The closure's error, or that the stream is capturing or of another context, or the driver's.
    /// After an error or a panic of the closure, the steps so far are queued, and the sequence can
    /// be run again.
    pub fn scope<'env, R, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&Run<'_, 'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        let (run, on) = (Run::begin(&self.recorder)?, self.recorder.enter()?);
        // The steps of a scope around this one come first.
        scope::flush(on)?;
        let value = scope::within(on, Some(&*self.recorder), || work(&run))?;
        self.recorder.flush()?;
        Ok(value)
    }

    /// Counts that show whether the runs are as cheap as they can be.
    pub fn stats(&self) -> SequenceStats {
        lock(&self.recorder.state).stats
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("stats", &self.stats()).finish_non_exhaustive()
    }
}

//! The sequence that the user keeps between runs.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::recording::Recording;
use super::run::Run;
use super::stats::SequenceStats;
use crate::{Error, Runtime};

/// Sends the launches of a closure to a stream as one CUDA graph, which is several times cheaper
/// than launching them one by one.
///
/// The closure supplies every argument anew on each run, so no pointer is ever stale. Only nodes
/// whose arguments or geometry changed are updated. A different list of kernels builds another
/// graph, and the 32 most recent are kept.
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
///     sequence.run(|run| {
///         (0..50).try_for_each(|_| {
///             let args = Scale { n: 1024, by: step as f32, x: (&mut x).into() };
///             unsafe { scale.launch(run, Launch::linear(1024), args) }
///         })
///     })?;
/// }
/// # Ok(())
/// # }
/// ```
pub struct Sequence {
    recording: Recording,
}

impl Sequence {
    /// A sequence whose runs go to `stream`, which must be of the runtime's context.
    pub fn new(runtime: &Runtime, stream: &Arc<CudaStream>) -> Self {
        Self { recording: Recording::new(&runtime.memory, stream) }
    }

    /// Calls `launches`, and then queues what it launched on the [`Run`]. Does not wait for the
    /// GPU.
    ///
    /// Anything else that the closure queues on the stream, such as a cuBLAS call or a copy, comes
    /// before those launches, unless it calls [`Run::flush`] first.
    ///
    /// # Errors
    ///
    /// The closure's error, or that the stream is capturing or of another context, or the driver's.
    /// After an error or a panic, the launches since the last flush are dropped, and the sequence
    /// can be run again.
    pub fn run<'env, R, E: From<Error>>(
        &mut self,
        launches: impl FnOnce(&Run<'_, 'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        let run = Run::begin(&mut self.recording)?;
        let value = launches(&run)?;
        run.flush()?;
        Ok(value)
    }

    /// Counts that show whether the runs are as cheap as they can be.
    pub fn stats(&self) -> SequenceStats {
        self.recording.stats
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("stats", &self.stats()).finish_non_exhaustive()
    }
}

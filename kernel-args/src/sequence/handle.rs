//! The sequence that the user keeps between runs.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::graph::Trial;
use super::record::{Drawing, Recorder};
use super::run::Run;
use super::stats::{Cut, SequenceStats};
use crate::call::scope::{self, Scope, Why};
use crate::{Error, Runtime};

/// Speeds up a loop that makes many short launches. Wrap the loop's body in [`scope`](Self::scope),
/// and its work goes to the GPU as CUDA graphs, which is several times cheaper than launching it
/// piece by piece.
///
/// The closure supplies every argument anew on each run, so no pointer is ever stale. Only nodes
/// whose arguments or geometry changed are updated. A different list of kernels is launched plainly
/// until it is seen to repeat, and then gets a graph of its own.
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
    is_drawn: bool,
}

impl Sequence {
    /// A sequence whose runs go to `stream`, which must be of the runtime's context.
    pub fn new(runtime: &Runtime, stream: &Arc<CudaStream>) -> Self {
        Self { recorder: Recorder::new(&runtime.memory, stream), is_drawn: false }
    }

    /// Lets steps overlap unless one writes a range of memory that the other uses. Library calls
    /// stay in order among themselves. Now and then the sequence times a few runs without overlap,
    /// and does without it for as long as that is faster.
    ///
    /// # Safety
    ///
    /// In every run, no kernel without PTX follows an address that it loads from a buffer whose
    /// elements are narrower than an address, such as untyped bytes. The sequence sees every other
    /// way in which steps can depend on each other.
    #[must_use]
    pub unsafe fn parallel(self) -> Self {
        self.recorder.state().trial = Some(Trial::new());
        self
    }

    /// Keeps a picture of each run for [`dot`](Self::dot). That makes recording slower, and changes
    /// no graph.
    #[must_use]
    pub fn drawn(self) -> Self {
        Self { is_drawn: true, ..self }
    }

    /// Calls `work`, whose launches on the sequence's stream join its graphs. So do
    /// [library calls](Runtime::library_call), and the small uploads, copies and zeroing of our
    /// buffers. Does not wait for the GPU.
    ///
    /// The results are those of the same calls made one by one. Any other use of one of our buffers
    /// that conflicts with a recorded step queues the steps first, whether it comes from cuBLAS,
    /// cudarc, another stream or another thread.
    ///
    /// A call that may reach memory in any other way, as through a bare address, queues the steps
    /// too, and then goes to the stream by itself. An event or a timer of your own comes before the
    /// steps that are not queued yet, unless you call [`Run::flush`] first.
    ///
    /// # Errors
    ///
    /// The closure's error, or that the stream is capturing or of another context, or the driver's.
    /// After an error or a panic of the closure, the steps so far are queued, and the sequence can
    /// be run again.
    #[track_caller]
    pub fn scope<'env, R, E: From<Error>>(
        &mut self,
        work: impl FnOnce(&Run<'_, 'env>) -> Result<R, E>,
    ) -> Result<R, E> {
        let on = self.recorder.enter()?;
        let run = Run::begin(&self.recorder, on)?;
        scope::flush(on, Why::here("another sequence began a run on the stream"))?;
        let drawing = self.is_drawn.then(|| Drawing::begin(&self.recorder));
        let scope = drawing.as_ref().map_or(&*self.recorder as &dyn Scope, |it| it);
        let value = scope::within(on, Some(scope), || work(&run))?;
        run.end()?;
        Ok(value)
    }

    /// Counts that show whether the runs are as cheap as they can be.
    pub fn stats(&self) -> SequenceStats {
        self.recorder.state().stats
    }

    /// The places that have cut runs into several graphs, and why.
    pub fn cuts(&self) -> Vec<Cut> {
        self.recorder.state().cuts.clone()
    }

    /// The last run in Graphviz's DOT language: its calls, the buffers that lead from a writer to a
    /// reader, its graphs, and the cuts between them. `None` before the first run of a sequence that
    /// is [`drawn`](Self::drawn), and for any other.
    ///
    /// ```no_run
    /// # fn f(sequence: &kernel_args::Sequence) -> std::io::Result<()> {
    /// std::fs::write("run.dot", sequence.dot().expect("it is drawn, and has run"))
    /// # }
    /// ```
    pub fn dot(&self) -> Option<String> {
        self.recorder.state().picture.as_ref().map(ToString::to_string)
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("stats", &self.stats()).finish_non_exhaustive()
    }
}

//! A launch that has not been waited for.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::loaded::LoadedKernel;
use crate::Result;
use crate::call::Outputs;
use crate::driver::deferred::{Progress, WAKE_UPS};
use crate::driver::{Event, Relaxed, lock};
use crate::memory::Way;

/// For this long after its launch, a poll waits for the kernel by itself. Being woken takes longer.
const SHORT_KERNEL: Duration = Duration::from_micros(50);

/// A kernel in flight, from [`Kernel::launch_async`](crate::Kernel::launch_async).
///
/// [Wait](Self::wait) for it, or `.await` it on any executor, to learn how it ended and to fill the
/// host outputs that it borrows. If it is dropped or forgotten, the kernel still runs, and outputs
/// in ordinary host memory stay as they were.
///
/// ```no_run
/// # use kernel_args::*;
/// # #[derive(KernelArgs)]
/// # struct Fill<'a> { n: i32, out: Out<'a, f32> }
/// # fn do_other_work() {}
/// # fn f(fill: &Kernel<Fill<'static>>, stream: &std::sync::Arc<cudarc::driver::CudaStream>) -> Result<()> {
/// let mut out = vec![0.0; 1000];
/// let args = Fill { n: 1000, out: (&mut out).into() };
/// // SAFETY: the kernel writes the first `n` elements of `out`.
/// let pending = unsafe { fill.launch_async(stream, Launch::linear(1000), args) }?;
/// while !pending.is_done()? {
///     do_other_work();
/// }
/// pending.wait()?;
/// println!("{}", out[0]);
/// # Ok(())
/// # }
/// ```
#[must_use = "host outputs are filled only when this is waited for or awaited"]
pub struct Pending<'a> {
    /// `None` once finished, or if there was nothing to launch.
    in_flight: Option<InFlight>,
    _outputs: PhantomData<&'a mut ()>,
}

struct InFlight {
    end: Arc<End>,
    outputs: Option<Outputs>,
    launched: Instant,
    watched: bool,
    kernel: Arc<LoadedKernel>,
}

struct End {
    event: Event,
    waker: Mutex<Option<Waker>>,
}

impl InFlight {
    fn finish(&self) -> Result<()> {
        let memory = &self.kernel.memory;
        let (current, relaxed) = (memory.context().enter()?, Relaxed::enter()?);
        self.end.event.synchronize(&relaxed)?;
        let spans = self.outputs.as_ref().map_or(&[][..], |outputs| &outputs.spans);
        // The launch's own stream may have more work by now, which is not to be waited for.
        // SAFETY: the `Pending` still borrows the host ranges, and the kernel is done with the
        // memory.
        unsafe {
            memory.transfers.copy(Way::Down, memory.pool.side_stream(current), &relaxed, spans)
        }
    }

    fn is_done(&self) -> Result<bool> {
        self.kernel.memory.context().enter()?;
        self.end.event.has_completed(&Relaxed::enter()?)
    }

    /// Whether the kernel has ended. If not, `waker` will be woken when it has.
    fn has_ended(&mut self, waker: &Waker) -> Result<bool> {
        let _replaced = lock(&self.end.waker).replace(waker.clone());
        let current = self.kernel.memory.context().enter()?;
        let relaxed = Relaxed::enter()?;
        loop {
            if self.end.event.is_done(&relaxed)? {
                return Ok(true);
            }
            if self.launched.elapsed() >= SHORT_KERNEL {
                break;
            }
        }
        if !self.watched {
            WAKE_UPS.start()?;
            let end = Arc::downgrade(&self.end);
            WAKE_UPS.post(current.id(), move |relaxed, _| watch(&end, relaxed));
            self.watched = true;
        }
        Ok(false)
    }
}

/// Polls the event. A host function would wake sooner, but the driver skips those after a fault.
fn watch(end: &Weak<End>, relaxed: &Relaxed) -> Progress {
    let Some(end) = end.upgrade() else { return Progress::Done };
    let ended = end.event.is_done(relaxed);
    if matches!(ended, Ok(false)) {
        return Progress::Waiting;
    }
    let waker = lock(&end.waker).take();
    // The woken task may drop the launch at once, and expect that to have been the last handle.
    drop(end);
    waker.into_iter().for_each(Waker::wake);
    // After a passing error the future may find the kernel still running, and need waking again.
    Progress::of(ended)
}

impl Pending<'_> {
    /// # Safety
    ///
    /// The event follows the kernel, and the result's lifetime borrows the outputs' host ranges.
    pub(super) unsafe fn new(
        kernel: &Arc<LoadedKernel>,
        queued: Option<(Event, Option<Outputs>)>,
    ) -> Self {
        let in_flight = queued.map(|(event, outputs)| {
            let end = Arc::new(End { event, waker: Mutex::default() });
            InFlight {
                kernel: kernel.clone(),
                end,
                outputs,
                launched: Instant::now(),
                watched: false,
            }
        });
        Self { in_flight, _outputs: PhantomData }
    }

    /// Whether the kernel has ended. This never blocks, and fills no host output: call
    /// [`wait`](Self::wait) for that, which then only copies.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails.
    pub fn is_done(&self) -> Result<bool> {
        let Some(launch) = &self.in_flight else { return Ok(true) };
        launch.is_done().map_err(|error| launch.kernel.blame(error))
    }

    /// Blocks until the kernel has ended, and fills the host outputs.
    ///
    /// # Errors
    ///
    /// If a kernel has faulted, or the driver fails.
    pub fn wait(self) -> Result<()> {
        self.in_flight
            .map_or(Ok(()), |launch| launch.finish().map_err(|error| launch.kernel.blame(error)))
    }
}

/// The poll that finds the kernel ended also copies the host outputs.
impl Future for Pending<'_> {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(mut launch) = self.in_flight.take() else { return Poll::Ready(Ok(())) };
        match launch.has_ended(context.waker()) {
            Ok(false) => {
                self.in_flight = Some(launch);
                Poll::Pending
            }
            ended => Poll::Ready(
                ended.and_then(|_| launch.finish()).map_err(|error| launch.kernel.blame(error)),
            ),
        }
    }
}

impl fmt::Debug for Pending<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

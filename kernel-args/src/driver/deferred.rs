//! Background threads for the driver calls that a `Drop` or a future may not make itself.
//!
//! A host callback cannot be detected, so every drop only posts a job. Posting takes one lock,
//! which is never held across a driver call: that call might be waiting for the callback.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, Mutex, PoisonError, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use super::api::ContextId;
use super::lock::lock;
use super::process_exit::{exiting, stop_at_exit};
use super::relaxed::Relaxed;
use crate::{Error, ErrorKind, Result};

/// Frees what was dropped.
pub(crate) static RELEASES: Worker = Worker::new("kernel-args-free", Duration::from_millis(20));
/// Frees pinned memory, which waits for every running kernel and holds up the launches of all
/// threads. So it has no thread, and runs only in calls where the user expects a stall.
pub(crate) static PINNED_RELEASES: Worker = Worker::new("", Duration::MAX);
/// Wakes futures. It is a thread of its own because a free can block for as long as a kernel runs.
pub(crate) static WAKE_UPS: Worker = Worker::new("kernel-args-wake", Duration::from_millis(1));

/// Releases all that was dropped in one context, or in all. Waits for the GPU as needed.
pub(crate) fn release_all(context: Option<ContextId>) {
    // Pinned memory is freed after its copies, and may be the last to hold its context.
    [&RELEASES, &PINNED_RELEASES, &RELEASES].iter().for_each(|queue| queue.flush(context));
}

fn wait_for_threads() {
    // A free that waits for an endless kernel must not keep the process from ending.
    let deadline = Instant::now() + Duration::from_secs(2);
    while (RELEASES.is_running() || WAKE_UPS.is_running()) && Instant::now() < deadline {
        thread::sleep(FIRST_PAUSE);
    }
}

const FIRST_PAUSE: Duration = Duration::from_micros(50);

/// How far a job has come. Of several, the greatest speaks for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Done,
    /// Waiting would not help: a capture is in the way, say.
    Later,
    /// The GPU has yet to finish some work.
    Waiting,
}

impl Progress {
    /// From the result of asking whether work has finished. After a fault no work is left.
    pub fn of(finished: Result<bool>) -> Self {
        match finished {
            Ok(true) => Self::Done,
            Ok(false) => Self::Waiting,
            Err(error) if error.kind() == ErrorKind::Fault => Self::Done,
            Err(_) => Self::Later,
        }
    }
}

/// One turn of a job, which is repeated until it says `Done`. During a [flush](Worker::flush) it
/// gets the time at which that began, and otherwise `None`.
type Step = Box<dyn FnMut(&Relaxed, Option<Instant>) -> Progress + Send>;

struct Job {
    context: ContextId,
    posted: Instant,
    step: Step,
}

struct Queue {
    jobs: Vec<Job>,
    fresh: bool,
    started: bool,
}

/// A queue of jobs, and the thread that works on it.
pub(crate) struct Worker {
    name: &'static str,
    longest_pause: Duration,
    queue: Mutex<Queue>,
    posted: Condvar,
    /// Held while jobs are out of the queue.
    running: Mutex<()>,
}

impl Worker {
    const fn new(name: &'static str, longest_pause: Duration) -> Self {
        let queue = Mutex::new(Queue { jobs: Vec::new(), fresh: false, started: false });
        Self { name, longest_pause, queue, posted: Condvar::new(), running: Mutex::new(()) }
    }

    /// Starts the thread, unless it runs already.
    pub fn start(&'static self) -> Result<()> {
        stop_at_exit(wait_for_threads);
        let mut queue = lock(&self.queue);
        if !queue.started {
            thread::Builder::new().name(self.name.into()).spawn(|| self.serve()).map_err(
                |cause| {
                    let message = format!("cannot start the thread `{}`: {cause}", self.name);
                    Error::new(ErrorKind::OutOfMemory, message)
                },
            )?;
            queue.started = true;
        }
        Ok(())
    }

    pub fn post(
        &self,
        context: ContextId,
        step: impl FnMut(&Relaxed, Option<Instant>) -> Progress + Send + 'static,
    ) {
        let job = Job { context, posted: Instant::now(), step: Box::new(step) };
        let mut queue = lock(&self.queue);
        queue.jobs.push(job);
        queue.fresh = true;
        self.posted.notify_one();
    }

    /// Finishes the jobs of one context, or of all, on this thread. Waits for the GPU as needed.
    pub fn flush(&self, context: Option<ContextId>) {
        // A job that ends can drop the last handle of something else, down to the context. The
        // bound keeps other threads, which may never stop posting, from holding this one.
        for _ in 0..8 {
            let since = Instant::now();
            while self.pass(context, Some(since)) == Progress::Waiting {
                thread::sleep(FIRST_PAUSE);
            }
            let _running = lock(&self.running);
            if !lock(&self.queue).jobs.iter().any(|job| job.posted >= since) {
                break;
            }
        }
    }

    /// Gives each job one turn.
    pub fn pass(&self, context: Option<ContextId>, since: Option<Instant>) -> Progress {
        let _running = lock(&self.running);
        let wanted = |job: &mut Job| {
            context.is_none_or(|context| context == job.context)
                && since.is_none_or(|at| job.posted <= at)
        };
        let mut jobs: Vec<Job> = lock(&self.queue).jobs.extract_if(.., wanted).collect();
        let mut overall = Progress::Done;
        if !jobs.is_empty()
            && !exiting()
            && let Ok(relaxed) = Relaxed::enter()
        {
            jobs.retain_mut(|job| {
                let step = || if exiting() { Progress::Later } else { (job.step)(&relaxed, since) };
                let progress = catch_unwind(AssertUnwindSafe(step)).unwrap_or(Progress::Done);
                overall = overall.max(progress);
                progress != Progress::Done
            });
        }
        lock(&self.queue).jobs.append(&mut jobs);
        overall
    }

    /// Whether some thread has taken jobs out of the queue.
    fn is_running(&self) -> bool {
        matches!(self.running.try_lock(), Err(TryLockError::WouldBlock))
    }

    fn serve(&self) {
        let mut pause = FIRST_PAUSE;
        while !exiting() {
            let queue = lock(&self.queue);
            let stale = |queue: &mut Queue| !queue.fresh;
            // An empty queue may only mean that another thread has the jobs, and will put some
            // back.
            let idle = queue.jobs.is_empty() && !self.is_running();
            let mut queue = if idle {
                self.posted.wait_while(queue, stale).unwrap_or_else(PoisonError::into_inner)
            } else {
                let waited = self.posted.wait_timeout_while(queue, pause, stale);
                waited.unwrap_or_else(PoisonError::into_inner).0
            };
            let fresh = std::mem::take(&mut queue.fresh);
            pause = if fresh { FIRST_PAUSE } else { self.longest_pause.min(pause * 2) };
            drop(queue);
            self.pass(None, None);
        }
    }
}

//! The copy threads. They start on first need, sleep when idle, and serve every runtime.
//!
//! The caller works too, and never waits for a helper that has not begun. So a small copy does not
//! pay for slow wake-ups, and helpers that are stuck behind one stream hold up no other.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::driver::lock;

/// How long a helper stays awake after a job. A download often follows an upload sooner than a
/// thread can wake.
const LINGER: Duration = Duration::from_micros(200);

type Work<'a> = &'a (dyn Fn() + Sync);

struct Job {
    id: u64,
    work: Work<'static>,
    wanted: usize,
    active: usize,
    panic: Option<Box<dyn Any + Send>>,
}

struct Board {
    jobs: Vec<Job>,
    next_id: u64,
    threads: usize,
}

impl Board {
    fn position(&self, id: u64) -> usize {
        self.jobs
            .iter()
            .position(|job| job.id == id)
            .expect("a job stays until its helpers are done")
    }
}

static BOARD: Mutex<Board> = Mutex::new(Board { jobs: Vec::new(), next_id: 0, threads: 0 });
/// The id of the last job posted, for helpers that linger.
static LATEST: AtomicU64 = AtomicU64::new(0);
static POSTED: Condvar = Condvar::new();
static FINISHED: Condvar = Condvar::new();

/// Runs `work` here and on up to `helpers` other threads at once.
pub(crate) fn run(helpers: usize, work: Work<'_>) {
    if helpers == 0 {
        return work();
    }
    let mut board = lock(&BOARD);
    while board.threads < helpers
        && thread::Builder::new().name("kernel-args-copy".into()).spawn(help).is_ok()
    {
        board.threads += 1;
    }
    board.next_id += 1;
    let id = board.next_id;
    // SAFETY: helpers use the reference only while they count as active, and this function neither
    // returns nor unwinds until none does and the job is off the board.
    let shared = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    board.jobs.push(Job { id, work: shared, wanted: helpers, active: 0, panic: None });
    LATEST.store(id, Ordering::Relaxed);
    drop(board);
    POSTED.notify_one();

    let own_panic = catch_unwind(AssertUnwindSafe(work)).err();

    if let Some(panic) = own_panic.or(finish(id).panic) {
        resume_unwind(panic);
    }
}

fn finish(id: u64) -> Job {
    let mut board = lock(&BOARD);
    for attempt in 0.. {
        let index = board.position(id);
        board.jobs[index].wanted = 0;
        if board.jobs[index].active == 0 {
            break;
        }
        // The helpers are on their last pieces, which take less time than waking up does.
        board = if attempt < 512 {
            drop(board);
            thread::yield_now();
            lock(&BOARD)
        } else {
            FINISHED.wait(board).unwrap_or_else(PoisonError::into_inner)
        };
    }
    let index = board.position(id);
    board.jobs.swap_remove(index)
}

fn help() {
    let mut board = lock(&BOARD);
    loop {
        let Some(job) = board.jobs.iter_mut().find(|job| job.wanted > 0) else {
            board = POSTED.wait(board).unwrap_or_else(PoisonError::into_inner);
            continue;
        };
        job.wanted -= 1;
        job.active += 1;
        let (id, work, more) = (job.id, job.work, job.wanted);
        drop(board);
        // Each helper wakes two more, which keeps the cost of that off the caller.
        (0..more.min(2)).for_each(|_| POSTED.notify_one());

        let panic = catch_unwind(AssertUnwindSafe(work)).err();

        board = lock(&BOARD);
        let index = board.position(id);
        let job = &mut board.jobs[index];
        job.active -= 1;
        job.panic = job.panic.take().or(panic);
        if job.active == 0 {
            FINISHED.notify_all();
        }
        if board.next_id == id {
            drop(board);
            let start = Instant::now();
            while LATEST.load(Ordering::Relaxed) == id && start.elapsed() < LINGER {
                thread::yield_now();
            }
            board = lock(&BOARD);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn the_caller_waits_for_helpers_that_began_and_gets_their_panic() {
        let (caller, all_began) = (thread::current().id(), Barrier::new(4));
        let work = || {
            all_began.wait();
            assert_eq!(thread::current().id(), caller, "a helper panics");
        };
        assert!(catch_unwind(|| run(3, &work)).is_err());
        // The threads live on.
        run(3, &|| _ = all_began.wait());
    }
}

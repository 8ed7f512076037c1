//! Runs tasks side by side, within cargo's job limit.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{LazyLock, mpsc};
use std::{env, io, thread};

use jobserver::{Acquired, Client};

use crate::error::{Error, Result};

#[expect(unsafe_code, reason = "there is no safe way to join cargo's jobserver")]
static JOBS: LazyLock<io::Result<Client>> = LazyLock::new(|| {
    // SAFETY: cargo keeps the descriptors that it names open in a build script, and this takes
    // them once. Elsewhere, the check refuses stale numbers that are not pipes.
    unsafe { Client::from_env_ext(true) }.client.or_else(|_| {
        let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok());
        Client::new(jobs.map_or_else(thread::available_parallelism, Ok)?.get() - 1)
    })
});

enum Event<R> {
    Token(io::Result<Acquired>),
    Done { index: usize, result: thread::Result<Result<R>> },
}

/// The result of each task in order, or the error of the first one that failed. A task may call
/// this again: its own job then serves the first of its tasks.
pub(crate) fn in_parallel<T: Sync, R: Send + 'static>(
    tasks: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let failed = |error: &io::Error| Error::new(format!("the jobserver failed: {error}"));
    let jobs = JOBS.as_ref().map_err(failed)?.clone();
    let results = run(jobs, tasks, work).map_err(|error| failed(&error))?;
    results.into_iter().flatten().collect()
}

/// A task that was not started, because an earlier one failed, gives `None`.
fn run<T: Sync, R: Send + 'static>(
    jobs: Client,
    tasks: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> io::Result<Vec<Option<Result<R>>>> {
    let (sender, events) = mpsc::channel();
    let token_sender = sender.clone();
    let helper =
        jobs.into_helper_thread(move |token| drop(token_sender.send(Event::Token(token))))?;
    (1..tasks.len()).for_each(|_| helper.request_token());

    let mut results: Vec<_> = tasks.iter().map(|_| None).collect();
    let mut waiting = 0..tasks.len();
    let mut tokens = Vec::new();
    let mut running = 0;
    thread::scope(|scope| {
        loop {
            // The caller itself is one job, which needs no token.
            for index in waiting.by_ref().take(tokens.len() + 1 - running) {
                let (sender, work) = (sender.clone(), &work);
                running += 1;
                scope.spawn(move || {
                    let result = panic::catch_unwind(AssertUnwindSafe(|| work(&tasks[index])));
                    drop(sender.send(Event::Done { index, result }));
                });
            }
            if running == 0 {
                return Ok(results);
            }
            tokens.truncate(running - 1);
            match events.recv().map_err(io::Error::other)? {
                Event::Token(token) => tokens.push(token?),
                Event::Done { index, result } => {
                    let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload));
                    if result.is_err() {
                        waiting = 0..0;
                    }
                    results[index] = Some(result);
                    running -= 1;
                }
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn as_many_tasks_run_at_once_as_there_are_jobs() {
        for jobs in [1, 3] {
            let client = Client::new(jobs - 1).unwrap();
            let (running, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
            let all_started = Barrier::new(jobs);
            let results = run(client.clone(), &[0, 1, 2, 3, 4, 5], |&task| {
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                all_started.wait();
                running.fetch_sub(1, SeqCst);
                Ok(task)
            });
            assert!(results.unwrap().into_iter().map(|task| task.unwrap().unwrap()).eq(0..6));
            assert_eq!(most.into_inner(), jobs);
            assert_eq!(client.available().unwrap(), jobs - 1, "every token is given back");
        }
    }

    #[test]
    fn no_task_starts_after_a_failure() {
        let results = run(Client::new(0).unwrap(), &[0, 1], |_| Err::<(), _>(Error::new("no")));
        assert!(matches!(results.unwrap()[..], [Some(Err(_)), None]));
    }
}

//! Keeps a stream's waits apart from its graph launches.
//!
//! Driver 580 can lose a `cuStreamWaitEvent` that is made while another thread is in
//! `cuGraphLaunch` on the same stream. Later work then runs too early, with no error. Any thread
//! may flush a scope, so the two calls take turns on each stream. Either can block, so no stream
//! waits for the turn of another.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::lock::lock;
use super::stream::StreamKey;

/// The key of one stream that is in such a call, or 0. Mostly there is only one, and a launch on
/// cudarc's slices would notice the cost of a mutex.
static FIRST: AtomicUsize = AtomicUsize::new(0);
/// The other streams that are in such a call.
static OTHERS: Mutex<Vec<StreamKey>> = Mutex::new(Vec::new());
static HAS_OTHERS: AtomicBool = AtomicBool::new(false);

/// A turn on one stream. A thread that has it must not ask for it again.
pub(crate) struct StreamLock {
    stream: StreamKey,
    is_first: bool,
}

impl StreamLock {
    #[inline]
    pub fn take(stream: StreamKey) -> Self {
        loop {
            if let Some(turn) = Self::try_take(stream) {
                return turn;
            }
            // Threads seldom meet here, and waking one would cost every call a system call.
            std::thread::sleep(Duration::from_micros(5));
        }
    }

    /// Each thread enters its stream in one place before it looks in the other, so of two that
    /// come at once, at least one sees the other.
    #[inline]
    fn try_take(stream: StreamKey) -> Option<Self> {
        if FIRST.compare_exchange(0, stream.0, SeqCst, SeqCst).is_err() {
            return Self::try_among_others(stream);
        }
        let turn = Self { stream, is_first: true };
        (!HAS_OTHERS.load(SeqCst) || !lock(&OTHERS).contains(&stream)).then_some(turn)
    }

    #[cold]
    fn try_among_others(stream: StreamKey) -> Option<Self> {
        let mut others = lock(&OTHERS);
        HAS_OTHERS.store(true, SeqCst);
        if FIRST.load(SeqCst) == stream.0 || others.contains(&stream) {
            HAS_OTHERS.store(!others.is_empty(), SeqCst);
            return None;
        }
        others.push(stream);
        Some(Self { stream, is_first: false })
    }
}

impl Drop for StreamLock {
    #[inline]
    fn drop(&mut self) {
        if self.is_first {
            return FIRST.store(0, Release);
        }
        let mut others = lock(&OTHERS);
        others.retain(|stream| *stream != self.stream);
        HAS_OTHERS.store(!others.is_empty(), SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_has_one_turn_at_a_time_wherever_that_is_kept() {
        let [a, b] = [1, 2].map(StreamKey);
        let (first, other) = (StreamLock::take(a), StreamLock::take(b));
        assert!(StreamLock::try_take(a).is_none() && StreamLock::try_take(b).is_none());
        drop(first);
        assert!(StreamLock::try_take(a).is_some() && StreamLock::try_take(b).is_none());
        drop(other);
        assert!(StreamLock::try_take(b).is_some());
    }
}

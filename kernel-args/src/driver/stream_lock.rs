//! Keeps a stream's waits apart from its graph launches.
//!
//! Driver 580 can lose a `cuStreamWaitEvent` that is made while another thread is in
//! `cuGraphLaunch` on the same stream. Later work then runs too early, with no error. Any thread
//! may flush a scope, so the two calls take turns on each stream.

use std::sync::Mutex;
use std::time::Duration;

use super::lock::lock;
use super::stream::StreamKey;

/// The streams that are in such a call. It can block, so no two streams share a lock.
static BUSY: Mutex<Vec<StreamKey>> = Mutex::new(Vec::new());

/// A turn on one stream. A thread that has it must not ask for it again.
pub(crate) struct StreamLock(StreamKey);

impl StreamLock {
    pub fn take(stream: StreamKey) -> Self {
        loop {
            let mut busy = lock(&BUSY);
            if !busy.contains(&stream) {
                busy.push(stream);
                return Self(stream);
            }
            drop(busy);
            // Threads seldom meet here, and waking one would cost every call a system call.
            std::thread::sleep(Duration::from_micros(5));
        }
    }
}

impl Drop for StreamLock {
    fn drop(&mut self) {
        lock(&BUSY).retain(|stream| *stream != self.0);
    }
}

//! A count of bytes, of which each owner holds a share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub(super) struct ByteCounter(Arc<AtomicUsize>);

/// Bytes that count while this lives.
pub(super) struct Share(Arc<AtomicUsize>, usize);

impl ByteCounter {
    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// Counts `bytes` more, or returns the count if that would take it past `limit`.
    pub fn add(&self, bytes: usize, limit: usize) -> Result<Share, usize> {
        let more = |count: usize| count.checked_add(bytes).filter(|&sum| sum <= limit);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, more)?;
        Ok(Share(self.0.clone(), bytes))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

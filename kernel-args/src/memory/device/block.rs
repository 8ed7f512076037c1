//! Device memory as the driver gave it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::cache::Label;
use super::textures::Textures;
use crate::memory::tracking::{Timeline, Tracker};

/// All that a warm launch reads is in the first cache line: the address, the size, and the start of
/// the tracker.
#[repr(C, align(64))]
pub(crate) struct Block {
    pub address: u64,
    pub bytes: usize,
    /// Counts up. Reusing the oldest block first gives a repeating pattern the same addresses.
    pub(super) serial: u64,
    /// The stream that it was allocated on. It is handed out on no other.
    pub home: Arc<Timeline>,
    /// How many allocations share it. It stays 1 in the cache.
    pub(super) holders: AtomicUsize,
    pub tracker: Tracker,
    pub textures: Textures,
}

impl Block {
    #[inline]
    pub(super) fn label(&self) -> Label {
        (self.home.key, self.bytes, self.serial)
    }
}

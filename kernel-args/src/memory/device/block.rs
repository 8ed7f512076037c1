//! Device memory as the driver gave it.

use std::sync::Arc;

use crate::memory::tracking::{Timeline, Tracker};

pub(crate) struct Block {
    pub address: u64,
    pub bytes: usize,
    /// Counts up. Reusing the oldest block first gives a repeating pattern the same addresses.
    pub(super) serial: u64,
    pub tracker: Tracker,
}

/// A block with the stream that it was last handed out on.
#[derive(Clone)]
pub(super) struct Placed {
    pub block: Arc<Block>,
    pub home: Arc<Timeline>,
}

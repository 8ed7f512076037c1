//! Device memory, with the record of its uses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::cache::Label;
use super::textures::Textures;
use crate::driver::LoadedModule;
use crate::memory::tracking::{Timeline, Timelines, Tracker};

/// Whose memory a block is, if not the pool's.
pub(crate) enum Owner {
    /// One of cudarc's slices, which a run holds.
    Slice,
    /// The block spans all addresses, and stands for the module's variables.
    Module(#[expect(dead_code, reason = "it keeps the module loaded")] Arc<LoadedModule>),
}

/// All that a warm launch reads is in the first cache line, and a step reads little more.
#[repr(C, align(64))]
pub(crate) struct Block {
    pub address: u64,
    /// Its address was given out, so it has uses that the tracker does not see.
    pub exposed: AtomicBool,
    /// The number of its latest mark, which mostly spares a scope the tracker's lock.
    pub last_number: AtomicUsize,
    pub owner: Option<Owner>,
    pub tracker: Tracker,
    pub bytes: usize,
    /// Counts up. Reusing the oldest block first gives a repeating pattern the same addresses.
    pub(super) serial: u64,
    /// The stream that it was allocated on. It is handed out on no other.
    pub home: Arc<Timeline>,
    /// How many allocations share it. It stays 1 in the cache.
    pub(super) holders: AtomicUsize,
    pub textures: Textures,
}

impl Block {
    /// For memory whose allocation, or last use, was just queued on the stream of `home`.
    pub(super) fn new(
        timelines: &Arc<Timelines>,
        home: Arc<Timeline>,
        (address, bytes): (u64, usize),
    ) -> Self {
        Self {
            address,
            bytes,
            serial: 0,
            tracker: Tracker::new(timelines, home.clone(), address, bytes),
            home,
            holders: AtomicUsize::new(1),
            exposed: AtomicBool::new(false),
            last_number: AtomicUsize::new(0),
            owner: None,
            textures: Textures::default(),
        }
    }

    #[inline]
    pub(super) fn label(&self) -> Label {
        (self.home.key, self.bytes, self.serial)
    }
}

//! What the check remembers of one loaded kernel.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::cache::mix;
use crate::ptx::Base;

pub(crate) struct Watch {
    /// Starts the hashes of its shapes. No other kernel has it.
    pub(super) seed: u64,
    pub(super) is_off: AtomicBool,
    pub(super) shapes: AtomicUsize,
    /// The steps of the last dry run.
    pub(super) cost: AtomicUsize,
    pub(super) logged: Mutex<Vec<Base>>,
}

impl Watch {
    pub fn new() -> Self {
        static KERNELS: AtomicU64 = AtomicU64::new(1);
        Self {
            seed: mix(0, KERNELS.fetch_add(1, Relaxed)),
            is_off: AtomicBool::new(false),
            shapes: AtomicUsize::new(0),
            cost: AtomicUsize::new(0),
            logged: Mutex::default(),
        }
    }

    pub fn turn_off(&self) {
        self.is_off.store(true, Relaxed);
    }
}

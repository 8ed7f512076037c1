//! A module's variables, tracked as one buffer that its kernels take without an argument.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::driver::{LoadedModule, UserStream};
use crate::memory::{DeviceAllocation, Memory, Owner, Region};

pub(crate) struct Variables {
    pub module: Arc<LoadedModule>,
    /// Made by the first use, so that a program with one stream has nothing to order.
    allocation: OnceLock<DeviceAllocation<Arc<Memory>>>,
    exposed: AtomicBool,
}

impl Variables {
    pub fn new(module: Arc<LoadedModule>) -> Arc<Self> {
        Arc::new(Self { module, allocation: OnceLock::new(), exposed: AtomicBool::new(false) })
    }

    /// Notes that the address of one was given out.
    pub fn expose(&self) {
        self.exposed.store(true, Ordering::SeqCst);
        self.allocation.get().map(Region::whole).map(Region::expose);
    }

    /// It spans all addresses, so each variable is a range of it.
    pub fn region(&self, memory: &Arc<Memory>, on: UserStream<'_>) -> Region<'_> {
        let allocation = self.allocation.get_or_init(|| {
            let owner = Owner::Module(self.module.clone());
            let all = DeviceAllocation::foreign(memory, on, (0, isize::MAX as usize), owner);
            all.tracker.forget_allocation();
            all
        });
        // `expose` may have come before the allocation, or while it was made.
        if self.exposed.load(Ordering::SeqCst) {
            allocation.exposed.store(true, Ordering::SeqCst);
        }
        Region { unsplit: false, ..Region::whole(allocation) }
    }
}

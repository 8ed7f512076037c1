//! The kernel `gate`, which holds its stream as it does on a GPU: until the host sets a flag.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::state::Driver;
use crate::work::Work;

/// After this time the kernel gives up. It allows for valgrind on a busy machine.
const PATIENCE: Duration = Duration::from_secs(20);

impl Work {
    pub fn is_closed_gate_kernel(&self) -> bool {
        let Self::Kernel(run) = self else { return false };
        let Some([open, gave_up]) = run.gate_flags() else { return false };
        if open.load(SeqCst) == 0 && run.launched.elapsed() > PATIENCE {
            gave_up.store(1, SeqCst);
        }
        open.load(SeqCst) == 0 && gave_up.load(SeqCst) == 0
    }
}

impl Driver {
    /// Whether a gate of either kind holds work on the device.
    pub fn is_held(&self, device: usize) -> bool {
        let closed = |work: &Work| matches!(work, Work::Gate) && self.gates_closed;
        self.queued(device).any(|work| closed(work) || work.is_closed_gate_kernel())
    }

    /// Keeps the driver's lock until no kernel `gate` holds a stream.
    pub fn outwait_gate_kernels(&self, device: usize) {
        while self.queued(device).any(Work::is_closed_gate_kernel) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

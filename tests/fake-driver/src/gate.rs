//! The kernel `gate`, which holds its stream as it does on a GPU: until the host sets a flag.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::state::Driver;
use crate::work::Work;

/// How long the host waits for the kernel `gate` before that gives up.
const PATIENCE: Duration = Duration::from_secs(10);

impl Work {
    /// The flags of a kernel `gate` that still holds its stream.
    pub fn closed_gate(&self) -> Option<&[AtomicU32; 2]> {
        let Self::Kernel(run) = self else { return None };
        run.gate_flags().filter(|flags| flags.iter().all(|flag| flag.load(Ordering::SeqCst) == 0))
    }
}

impl Driver {
    fn closed_gates(&self, device: usize) -> impl Iterator<Item = &[AtomicU32; 2]> {
        self.queued(device).filter_map(Work::closed_gate)
    }

    /// Whether a gate of either kind holds work on the device.
    pub fn is_held(&self, device: usize) -> bool {
        self.closed_gates(device).next().is_some()
            || self.gates_closed && self.queued(device).any(|work| matches!(work, Work::Gate))
    }

    pub fn time_out_gate_kernels(&self, device: usize, waiting_since: Instant) {
        if waiting_since.elapsed() > PATIENCE {
            self.closed_gates(device).for_each(|[_, gave_up]| gave_up.store(1, Ordering::SeqCst));
        }
    }

    /// Keeps the driver's lock until no kernel `gate` holds a stream.
    pub fn outwait_gate_kernels(&self, device: usize) {
        let start = Instant::now();
        while self.closed_gates(device).next().is_some() {
            std::thread::sleep(Duration::from_millis(1));
            self.time_out_gate_kernels(device, start);
        }
    }
}

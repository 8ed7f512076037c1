//! Queues a call whose pointers all have addresses, between the other uses of its buffers.

use crate::Result;
use crate::call::resolve::Resolved;
use crate::call::trace;
use crate::driver::Capture;
use crate::memory::Waiter;

impl Resolved<'_, '_> {
    /// # Safety
    ///
    /// The arena and the temporary memory are filled in the order of the stream, and stay allocated
    /// until the kernel has run. Under a capture, so do our buffers, at each replay.
    #[inline(always)]
    pub(super) unsafe fn launch(&mut self, capture: Option<Capture>) -> Result<()> {
        let (call, on) = (&mut *self.call, self.on);
        call.wait(Waiter::on(*on, capture))?;
        // SAFETY: the zeroed ranges are the call's own, and all else is ordered.
        let queued = self.slices.around(|| unsafe {
            self.zeroed
                .iter()
                .try_for_each(|it| on.zero(it.start, (it.end - it.start) as usize))?;
            if call.memory.is_watched && call.is_launch() && capture.is_none() {
                let addresses = Vec::from_iter(self.arguments.iter().map(|it| it.address));
                return trace::launch(call, &addresses, on);
            }
            call.launch(*on)
        });
        queued.and(self.call.stamp(on, capture))
    }
}

//! Owners of device memory: one that is tracked, and a cheaper one that lasts for one launch.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::pool::{AllocationMode, Pool, Retired};
use crate::driver::{Capture, Relaxed, UserStream};
use crate::memory::tracking::{Access, Tracker};
use crate::{ErrorKind, Result};

/// Device memory that is freed after all its uses, on whatever streams they were.
pub(crate) struct DeviceAllocation {
    pub pool: Arc<Pool>,
    pub address: u64,
    pub bytes: usize,
    pub(crate) tracker: Tracker,
    /// The stream that it was allocated on. `None` only while it drops.
    home: Option<Arc<CudaStream>>,
}

impl DeviceAllocation {
    /// `what` names it in the error that a capture gives.
    pub fn new(pool: &Arc<Pool>, on: UserStream<'_>, what: &str, bytes: usize) -> Result<Self> {
        on.refuse_capture(what)?;
        Ok(Temporary::new(pool, on, &Relaxed::enter()?, bytes)?.keep())
    }

    pub fn home(&self) -> &Arc<CudaStream> {
        self.home.as_ref().expect("taken only when dropped")
    }

    /// Orders a use through cudarc's traits. They cannot fail, and the work must not go ahead
    /// unordered, so this panics where that would return an error.
    pub fn for_cudarc<'a>(
        self: &'a Arc<Self>,
        on: &'a CudaStream,
        access: Access,
    ) -> SyncOnDrop<'a> {
        let ordered = self.pool.context.enter().and_then(|current| {
            let (stream, capture) = (current.stream(on), current.stream(on).capture()?);
            capture.map(|capture| stream.keep_for(capture, Box::new(self.clone()))).transpose()?;
            self.tracker.for_cudarc(current, on, capture, access)
        });
        // After a fault, the work that is about to be queued fails by itself.
        ordered
            .and_then(|guard| self.pool.context.leave_for(on.context()).map(|()| guard))
            .unwrap_or_else(|error| {
                assert!(
                    error.kind() == ErrorKind::Fault,
                    "cannot lend a device buffer to cudarc: {error}"
                );
                _ = self.pool.context.leave_for(on.context());
                SyncOnDrop::Sync(None)
            })
    }
}

impl Drop for DeviceAllocation {
    fn drop(&mut self) {
        let (address, bytes, uses) = (self.address, self.bytes, self.tracker.retire());
        let (since, _home) = (Instant::now(), self.home.take());
        self.pool.retire(Retired { address, bytes, uses, since, _home });
    }
}

/// Device memory that one call uses on one stream. It never leaves that call, so it can be freed
/// on the spot.
pub(crate) struct Temporary<'a> {
    pool: &'a Arc<Pool>,
    on: UserStream<'a>,
    relaxed: &'a Relaxed,
    pub address: u64,
    bytes: usize,
    /// It belongs to a captured graph, outside which it must never be freed.
    in_graph: bool,
}

impl<'a> Temporary<'a> {
    /// The stream is not capturing.
    pub fn new(
        pool: &'a Arc<Pool>,
        on: UserStream<'a>,
        relaxed: &'a Relaxed,
        bytes: usize,
    ) -> Result<Self> {
        let address = if bytes == 0 { 0 } else { pool.allocate(*on, relaxed, bytes)? };
        Ok(Self { pool, on, relaxed, address, bytes, in_graph: false })
    }

    /// Memory for one captured launch. From a pool, the graph allocates and frees it at each
    /// replay; otherwise the graph keeps an allocation.
    pub fn captured(
        pool: &'a Arc<Pool>,
        on: UserStream<'a>,
        relaxed: &'a Relaxed,
        capture: Capture,
        bytes: usize,
    ) -> Result<Self> {
        let address = if bytes == 0 { 0 } else { pool.allocate_raw(*on, relaxed, bytes)? };
        let in_graph = pool.mode() == AllocationMode::StreamOrdered;
        let mut memory = Self { pool, on, relaxed, address, bytes, in_graph };
        if bytes > 0 && !in_graph {
            on.keep_for(capture, Box::new(memory.keep()))?;
        }
        Ok(memory)
    }

    /// Makes the memory outlive the call.
    pub fn keep(&mut self) -> DeviceAllocation {
        let (bytes, home) = (std::mem::take(&mut self.bytes), Some(self.on.cudarc.clone()));
        let (pool, tracker) = (self.pool.clone(), Tracker::new(self.on.cudarc));
        pool.adopt(bytes);
        DeviceAllocation { pool, address: self.address, bytes, tracker, home }
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        // SAFETY: every use was queued on this stream, or joined to it.
        if !unsafe { self.pool.free_on(*self.on, self.relaxed, self.address, self.bytes) } {
            if self.in_graph { self.pool.disown(self.bytes) } else { drop(self.keep()) }
        }
    }
}

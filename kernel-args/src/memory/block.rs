//! Owners of device memory: one that is tracked, and a cheaper one that lasts for one launch.

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::pool::{AllocationMode, Pool, Retired};
use super::tracker::Tracker;
use super::uses::Access;
use crate::driver::{Capture, Stream};
use crate::{ErrorKind, Result};

/// Device memory that is freed after all its uses, on whatever streams they were.
pub(crate) struct Block {
    pub pool: Arc<Pool>,
    pub address: u64,
    pub bytes: usize,
    pub(super) tracker: Tracker,
    /// The stream that it was allocated on. `None` only while it drops.
    home: Option<Arc<CudaStream>>,
}

impl Block {
    /// The context is current, the thread is relaxed, and the stream is not capturing.
    pub fn new(pool: &Arc<Pool>, stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        Ok(Temporary::new(pool, stream, bytes)?.take_block())
    }

    pub fn home(&self) -> &Arc<CudaStream> {
        self.home.as_ref().expect("taken only when dropped")
    }

    /// Call this before queueing work on the block.
    #[inline]
    pub fn acquire(
        &self,
        stream: &Arc<CudaStream>,
        capture: Option<Capture>,
        access: Access,
    ) -> Result<()> {
        self.tracker.acquire(&self.pool.device, stream, capture, access)
    }

    /// [`acquire`](Self::acquire) for cudarc's traits. They cannot fail, and the work must not go
    /// ahead unordered, so this panics where that would return an error.
    pub fn lend<'a>(self: &'a Arc<Self>, stream: &'a CudaStream, access: Access) -> SyncOnDrop<'a> {
        let on = Stream::any(&self.pool.device, stream);
        let capture = on.capture();
        let kept = match capture {
            Ok(Some(capture)) => on.keep_for(capture, Box::new(self.clone())),
            _ => capture.clone().map(drop),
        };
        let (guard, waited) =
            self.tracker.lend(&self.pool.device, stream, capture.unwrap_or(None), access);
        if let Err(error) = kept.and(waited) {
            // After a fault, the work that is about to be queued fails by itself.
            assert!(
                error.kind() == ErrorKind::Fault,
                "cannot lend a device buffer to cudarc: {error}"
            );
        }
        guard
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (address, bytes, uses) = (self.address, self.bytes, self.tracker.retire());
        self.pool.retire(Retired {
            address,
            bytes,
            uses,
            since: Instant::now(),
            _home: self.home.take(),
        });
    }
}

/// Device memory that one call uses on one stream. It never leaves that call, so it can be freed
/// on the spot.
pub(crate) struct Temporary<'a> {
    pool: &'a Arc<Pool>,
    stream: &'a Arc<CudaStream>,
    pub address: u64,
    bytes: usize,
    /// It belongs to a captured graph, outside which it must never be freed.
    in_graph: bool,
}

impl<'a> Temporary<'a> {
    /// The context is current, the thread is relaxed, and the stream is not capturing.
    pub fn new(pool: &'a Arc<Pool>, stream: &'a Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let address =
            if bytes == 0 { 0 } else { pool.allocate(Stream::new(&pool.device, stream), bytes)? };
        Ok(Self { pool, stream, address, bytes, in_graph: false })
    }

    /// Memory for one captured launch. From a pool, the graph allocates and frees it at each
    /// replay; otherwise the graph keeps a block.
    pub fn captured(
        pool: &'a Arc<Pool>,
        stream: &'a Arc<CudaStream>,
        capture: Capture,
        bytes: usize,
    ) -> Result<Self> {
        let on = Stream::new(&pool.device, stream);
        let address = if bytes == 0 { 0 } else { pool.allocate_raw(on, bytes)? };
        let in_graph = pool.mode() == AllocationMode::StreamOrdered;
        let mut memory = Self { pool, stream, address, bytes, in_graph };
        if bytes == 0 || in_graph {
            return Ok(memory);
        }
        on.keep_for(capture, Box::new(memory.take_block()))?;
        Ok(memory)
    }

    /// Makes the memory outlive the call.
    pub fn take_block(&mut self) -> Block {
        let (bytes, home) = (std::mem::take(&mut self.bytes), Some(self.stream.clone()));
        self.pool.adopt(bytes);
        Block {
            pool: self.pool.clone(),
            address: self.address,
            bytes,
            tracker: Tracker::new(self.stream),
            home,
        }
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        let stream = Stream::new(&self.pool.device, self.stream);
        // SAFETY: every use was queued on this stream, or joined to it.
        if self.bytes > 0 && !unsafe { self.pool.free_on(stream, self.address, self.bytes) } {
            if self.in_graph { self.pool.disown(self.bytes) } else { drop(self.take_block()) }
        }
    }
}

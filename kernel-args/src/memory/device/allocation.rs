//! A block that is handed out, and goes back to its pool when the last clone is dropped.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::block::Block;
use super::pool::{Pool, Reuse};
use crate::driver::{Relaxed, UserStream};
use crate::memory::tracking::Access;
use crate::{ErrorKind, Result};

/// The block counts the clones, so that a warm allocation takes nothing from the heap.
pub(crate) struct DeviceAllocation {
    pub pool: Arc<Pool>,
    /// `None` only on the way back to the pool.
    block: Option<Arc<Block>>,
}

impl DeviceAllocation {
    /// Every use of it must be ordered through its tracker, the first one too.
    #[inline]
    pub fn new(pool: &Arc<Pool>, on: UserStream<'_>, bytes: usize) -> Result<Self> {
        Self::reusing(pool, on, bytes, Reuse::Queued)
    }

    #[inline]
    pub fn reusing(
        pool: &Arc<Pool>,
        on: UserStream<'_>,
        bytes: usize,
        reuse: Reuse,
    ) -> Result<Self> {
        Ok(Self { block: Some(pool.take(on, bytes, reuse)?), pool: pool.clone() })
    }

    #[inline]
    pub fn block(&self) -> &Arc<Block> {
        self.block.as_ref().expect("taken only at the end")
    }

    /// Ends this clone, and returns the block if that can go to the cache now.
    #[inline]
    fn finish(&mut self) -> Option<Arc<Block>> {
        let block = self.block.take()?;
        // The only holder cannot be cloned meanwhile, so it need not count down.
        if block.holders.load(Ordering::Acquire) > 1 {
            if block.holders.fetch_sub(1, Ordering::AcqRel) > 1 {
                return None;
            }
            block.holders.store(1, Ordering::Relaxed);
        }
        if block.textures.is_empty() {
            return Some(block);
        }
        self.pool.put_after_textures(block);
        None
    }

    /// Drops it in a call that is working on `on`, and so can free by itself what is too much.
    pub fn release(mut self, on: UserStream<'_>) -> Result<()> {
        let cached = self.finish().map_or(0, |block| self.pool.put(block));
        if cached > self.pool.cache_limit() {
            self.pool.free_excess(on, &Relaxed::enter()?)
        } else {
            Ok(())
        }
    }

    /// Orders a use through cudarc's traits. They cannot fail, and the work must not go ahead
    /// unordered, so this panics where that would return an error.
    pub fn for_cudarc<'a>(&'a self, stream: &'a CudaStream, access: Access) -> SyncOnDrop<'a> {
        let context = &self.pool.context;
        let ordered = context.enter().and_then(|current| {
            let (on, capture) = (current.stream(stream), current.stream(stream).capture()?);
            capture.map(|capture| on.keep_for(capture, Box::new(self.clone()))).transpose()?;
            self.block().tracker.for_cudarc(current, (stream, capture), access)
        });
        let left =
            if context.is(stream.context()) { Ok(()) } else { context.leave_for(stream.context()) };
        left.and(ordered).unwrap_or_else(|error| {
            // After a fault, the work that is about to be queued fails by itself.
            assert!(
                error.kind() == ErrorKind::Fault,
                "cannot lend a device buffer to cudarc: {error}"
            );
            SyncOnDrop::Sync(None)
        })
    }
}

impl Clone for DeviceAllocation {
    fn clone(&self) -> Self {
        self.holders.fetch_add(1, Ordering::Relaxed);
        Self { pool: self.pool.clone(), block: self.block.clone() }
    }
}

impl Deref for DeviceAllocation {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        self.block()
    }
}

impl Drop for DeviceAllocation {
    #[inline]
    fn drop(&mut self) {
        let (Some(block), pool) = (self.finish(), &self.pool) else { return };
        let can_go = block.bytes >= pool.slack() && !block.tracker.is_in_sequence();
        // With so much in the cache, the program's next allocation elsewhere may need it.
        if pool.put(block) > pool.cache_limit().max(pool.context.limits.memory / 16) && can_go {
            self.pool.hand_back();
        }
    }
}

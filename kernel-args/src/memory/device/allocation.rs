//! A block that is handed out, and goes back to its pool when the last holder lets go.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::block::{Block, Owner};
use super::pool::{Pool, Reuse};
use crate::Result;
use crate::driver::{Relaxed, UserStream};

/// What keeps a block's pool alive.
pub(crate) trait HasPool {
    fn pool(&self) -> &Arc<Pool>;
}

impl HasPool for Arc<Pool> {
    #[inline]
    fn pool(&self) -> &Arc<Pool> {
        self
    }
}

/// The block counts its holders, so that a warm allocation takes nothing from the heap.
pub(crate) struct DeviceAllocation<O: HasPool = Arc<Pool>> {
    /// `None` only on the way back to the pool.
    block: Option<Arc<Block>>,
    /// The bytes that were asked for. The block may have more.
    pub len: usize,
    pub holder: O,
}

impl DeviceAllocation {
    /// Every use of it must be ordered through its tracker, the first one too.
    #[inline]
    pub fn new(pool: &Arc<Pool>, on: UserStream<'_>, bytes: usize) -> Result<Self> {
        Self::reusing(pool, on, bytes, Reuse::Queued)
    }
}

impl<O: HasPool + Clone> DeviceAllocation<O> {
    #[inline(always)]
    pub fn reusing(holder: &O, on: UserStream<'_>, bytes: usize, reuse: Reuse) -> Result<Self> {
        let block = Some(holder.pool().take(on, bytes, reuse)?);
        Ok(Self { block, len: bytes, holder: holder.clone() })
    }

    /// Tracks memory that is not the pool's, and whose uses so far are ordered before `on`.
    pub fn foreign(holder: &O, on: UserStream<'_>, range: (u64, usize), owner: Owner) -> Self {
        let timelines = &holder.pool().timelines;
        let block = Block { owner: Some(owner), ..Block::new(timelines, timelines.of(on), range) };
        Self { block: Some(Arc::new(block)), len: range.1, holder: holder.clone() }
    }
}

impl<O: HasPool> DeviceAllocation<O> {
    #[inline]
    pub fn block(&self) -> &Arc<Block> {
        self.block.as_ref().expect("taken only at the end")
    }

    /// Another holder of the block.
    pub fn share(&self) -> DeviceAllocation {
        self.holders.fetch_add(1, Ordering::Relaxed);
        DeviceAllocation {
            block: self.block.clone(),
            len: self.len,
            holder: self.holder.pool().clone(),
        }
    }

    /// Lets go of the block, and returns it if it can go to the cache now.
    #[inline]
    fn finish(&mut self) -> Option<Arc<Block>> {
        let block = self.block.take()?;
        // The only holder cannot be shared meanwhile, so it need not count down.
        if block.holders.load(Ordering::Acquire) > 1 {
            if block.holders.fetch_sub(1, Ordering::AcqRel) > 1 {
                return None;
            }
            block.holders.store(1, Ordering::Relaxed);
        }
        if block.textures.is_empty() {
            return Some(block);
        }
        self.holder.pool().put_after_textures(block);
        None
    }

    /// Drops it in a call that is working on `on`, and so can free by itself what is too much.
    pub fn release(mut self, on: UserStream<'_>) -> Result<()> {
        let (block, pool) = (self.finish(), self.holder.pool());
        if block.is_some_and(|block| pool.put(block) > pool.cache_limit()) {
            pool.free_excess(on, &Relaxed::enter()?, 0)
        } else {
            Ok(())
        }
    }
}

impl<O: HasPool> Deref for DeviceAllocation<O> {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        self.block()
    }
}

impl<O: HasPool> Drop for DeviceAllocation<O> {
    #[inline]
    fn drop(&mut self) {
        let (Some(block), pool) = (self.finish(), self.holder.pool()) else { return };
        let can_go = block.bytes >= pool.slack() && !block.tracker.is_in_sequence();
        // With so much in the cache, the program's next allocation elsewhere may need it.
        if pool.put(block) > pool.cache_limit().max(pool.context.limits.memory / 16) && can_go {
            pool.hand_back();
        }
    }
}

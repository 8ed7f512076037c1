//! A block that is handed out, and goes back to its pool when dropped.

use std::ops::Deref;
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::block::{Block, Placed};
use super::pool::{Pool, Reuse};
use super::textures::Textures;
use crate::driver::{Relaxed, UserStream};
use crate::memory::tracking::{Access, Timeline};
use crate::{ErrorKind, Result};

pub(crate) struct DeviceAllocation {
    pub pool: Arc<Pool>,
    /// `None` only on the way back to the pool.
    placed: Option<Placed>,
    pub textures: Textures,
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
        Ok(Self {
            placed: Some(pool.take(on, bytes, reuse)?),
            pool: pool.clone(),
            textures: Textures::default(),
        })
    }

    #[inline]
    fn placed(&self) -> &Placed {
        self.placed.as_ref().expect("taken only at the end")
    }

    #[inline]
    pub fn block(&self) -> &Arc<Block> {
        &self.placed().block
    }

    /// The stream that it was allocated on.
    pub fn home(&self) -> &Arc<Timeline> {
        &self.placed().home
    }

    /// Drops it in a call that is working on `on`, and so can free by itself what is too much.
    pub fn release(mut self, on: UserStream<'_>) -> Result<()> {
        let cached = self.placed.take().map_or(0, |placed| self.pool.put(placed));
        if cached > self.pool.cache_limit() {
            self.pool.free_excess(on, &Relaxed::enter()?)
        } else {
            Ok(())
        }
    }

    /// Orders a use through cudarc's traits. They cannot fail, and the work must not go ahead
    /// unordered, so this panics where that would return an error.
    pub fn for_cudarc<'a>(
        self: &'a Arc<Self>,
        stream: &'a CudaStream,
        access: Access,
    ) -> SyncOnDrop<'a> {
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
        let (pool, Some(placed)) = (&self.pool, self.placed.take()) else { return };
        let Some(placed) = self.textures.hold(pool, placed) else { return };
        let can_go = placed.block.bytes >= pool.slack() && !placed.block.tracker.is_in_sequence();
        // With so much in the cache, the program's next allocation elsewhere may need it.
        if pool.put(placed) > pool.cache_limit().max(pool.context.limits.memory / 16) && can_go {
            self.pool.hand_back();
        }
    }
}

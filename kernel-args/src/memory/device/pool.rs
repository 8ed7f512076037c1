//! Allocates device memory, and frees what was dropped once its last uses allow.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cudarc::driver::CudaStream;
use smallvec::SmallVec;

use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Context, Current, MemoryPool, OwnedStream, Relaxed, Stream, lock};
use crate::memory::tracking::LastUses;
use crate::{Error, ErrorKind, Result};

/// How device memory is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AllocationMode {
    /// From a pool of the runtime's own, in stream order.
    StreamOrdered,
    /// With `cuMemAlloc`, for drivers and devices without pools. It is as safe, and slower.
    Synchronous,
}

/// How long the background thread leaves a block for the next allocation on its stream, which
/// frees it with no event.
const GRACE: Duration = Duration::from_millis(50);
/// Past this many dropped bytes, an allocation also frees the blocks of other streams.
const BACKLOG: usize = 32 << 20;

pub(crate) struct Pool {
    pub context: Arc<Context>,
    ordered: Option<MemoryPool>,
    /// Never made to wait for the user's work.
    side: OwnedStream,
    retention: usize,
    used: AtomicUsize,
    /// Bytes in buffers, and how many of them the release threshold allows for.
    buffers: AtomicUsize,
    allowed_for: AtomicUsize,
    dropped: Mutex<Dropped>,
    /// Held while blocks are out of `dropped` to be looked at.
    sweeping: Mutex<()>,
}

#[derive(Default)]
struct Dropped {
    blocks: Vec<Retired>,
    job_posted: bool,
}

pub(crate) struct Retired {
    pub address: u64,
    pub bytes: usize,
    pub uses: LastUses,
    pub since: Instant,
    /// Dropping a stream can call the driver, so it waits here with the block.
    pub _home: Option<Arc<CudaStream>>,
}

impl Pool {
    pub fn new(
        current: Current<'_>,
        relaxed: &Relaxed,
        mode: Option<AllocationMode>,
        retention: usize,
    ) -> Result<Arc<Self>> {
        let ordered = match (mode, current.limits.memory_pools) {
            (Some(AllocationMode::Synchronous), _) | (None, false) => None,
            (_, true) => Some(MemoryPool::new(current, relaxed)?),
            (Some(AllocationMode::StreamOrdered), false) => {
                let message = "stream-ordered allocation needs a driver for CUDA 11.2 or later \
                               and a device with memory pools";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        ordered.iter().try_for_each(|pool| pool.set_release_threshold(retention))?;
        Ok(Arc::new(Self {
            context: current.context().clone(),
            ordered,
            side: OwnedStream::new(current)?,
            retention,
            used: AtomicUsize::new(0),
            buffers: AtomicUsize::new(0),
            allowed_for: AtomicUsize::new(0),
            dropped: Mutex::default(),
            sweeping: Mutex::default(),
        }))
    }

    pub fn mode(&self) -> AllocationMode {
        if self.ordered.is_some() {
            AllocationMode::StreamOrdered
        } else {
            AllocationMode::Synchronous
        }
    }

    pub fn side_stream<'a>(&'a self, current: Current<'a>) -> Stream<'a> {
        self.side.get(current)
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn reserved(&self, _: Current<'_>, _: &Relaxed) -> Result<usize> {
        self.ordered.as_ref().map_or(Ok(self.used()), MemoryPool::reserved)
    }

    /// A block for use in the order of `stream`, which is not capturing.
    pub(crate) fn allocate(
        self: &Arc<Self>,
        stream: Stream<'_>,
        relaxed: &Relaxed,
        bytes: usize,
    ) -> Result<u64> {
        self.reclaim(stream, relaxed)?;
        self.allocate_raw(stream, relaxed, bytes).or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            // More than the device has cannot be helped by waiting.
            if bytes > self.context.limits.memory {
                return Err(self.describe(error, bytes));
            }
            log::debug!("out of device memory for {bytes} bytes: trimming the pool to try again");
            stream.synchronize(relaxed)?;
            self.trim(relaxed)?;
            self.allocate_raw(stream, relaxed, bytes).map_err(|error| self.describe(error, bytes))
        })
    }

    pub(crate) fn allocate_raw(
        &self,
        stream: Stream<'_>,
        relaxed: &Relaxed,
        bytes: usize,
    ) -> Result<u64> {
        let address = match &self.ordered {
            Some(pool) => pool.allocate(stream, relaxed, bytes),
            None => stream.current.allocate(relaxed, bytes),
        }?;
        self.used.fetch_add(bytes, Ordering::Relaxed);
        Ok(address)
    }

    fn describe(&self, error: Error, bytes: usize) -> Error {
        let (used, total) = (self.used(), self.context.limits.memory);
        error.about(format_args!(
            "cannot allocate {bytes} bytes on a device with {total}, of which this runtime uses \
             {used}"
        ))
    }

    /// Frees a block in stream order, if the mode allows and the call works.
    ///
    /// # Safety
    ///
    /// The block is this pool's, and `stream` is ordered after every use of it.
    pub(crate) unsafe fn free_on(
        &self,
        stream: Stream<'_>,
        relaxed: &Relaxed,
        address: u64,
        bytes: usize,
    ) -> bool {
        // SAFETY: the block is the pool's, and the free follows its uses.
        let free = |pool: &MemoryPool| unsafe { pool.free(stream, relaxed, address) }.is_ok();
        let freed = bytes == 0 || self.ordered.as_ref().is_some_and(free);
        if freed {
            self.disown(bytes);
        }
        freed
    }

    /// Stops counting a block that is freed, or that a spoiled capture took with it.
    pub(crate) fn disown(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Ordering::Relaxed);
    }

    /// Counts memory that outlives a launch, until it is [retired](Self::retire).
    pub(crate) fn adopt(&self, bytes: usize) {
        self.buffers.fetch_add(bytes, Ordering::Relaxed);
    }

    /// The driver's threshold counts blocks in use, so large buffers would eat up the retention.
    fn follow_buffers(&self) -> Result<()> {
        let Some(pool) = &self.ordered else { return Ok(()) };
        let buffers = self.buffers.load(Ordering::Relaxed);
        let rounded = buffers - buffers % (self.retention / 4).max(1);
        if self.allowed_for.swap(rounded, Ordering::Relaxed) != rounded {
            pool.set_release_threshold(self.retention.saturating_add(rounded))?;
        }
        Ok(())
    }

    /// Takes a dropped block. Makes no driver call.
    pub(crate) fn retire(self: &Arc<Self>, block: Retired) {
        self.buffers.fetch_sub(block.bytes, Ordering::Relaxed);
        self.put_back(block);
    }

    fn put_back(self: &Arc<Self>, block: Retired) {
        let mut dropped = lock(&self.dropped);
        dropped.blocks.push(block);
        if !std::mem::replace(&mut dropped.job_posted, true) {
            let pool = self.clone();
            RELEASES.post(self.context.id(), move |relaxed, since| {
                pool.background_turn(relaxed, since)
            });
        }
    }

    /// Keeps a loop that allocates and drops level, without waiting for the background thread.
    fn reclaim(self: &Arc<Self>, stream: Stream<'_>, relaxed: &Relaxed) -> Result<()> {
        let mut dropped = lock(&self.dropped);
        let ours = |block: &mut Retired| self.ordered.is_some() && block.uses.sole == stream.key();
        let ours: SmallVec<[Retired; 2]> = dropped.blocks.extract_if(.., ours).collect();
        let backlog =
            dropped.blocks.iter().map(|block| block.bytes.max(BACKLOG / 256)).sum::<usize>();
        drop(dropped);
        for block in ours {
            // SAFETY: every use of the block is on this stream, or ordered before one that is.
            if !unsafe { self.free_on(stream, relaxed, block.address, block.bytes) } {
                self.put_back(block);
            }
        }
        if backlog >= BACKLOG {
            let _sweeping = lock(&self.sweeping);
            self.sweep(stream.current, relaxed, Instant::now());
        }
        self.follow_buffers()
    }

    /// Frees the blocks dropped before `cutoff` whose uses have finished.
    fn sweep(&self, current: Current<'_>, relaxed: &Relaxed, cutoff: Instant) -> Progress {
        let mut blocks: Vec<_> =
            lock(&self.dropped).blocks.extract_if(.., |block| block.since <= cutoff).collect();
        let mut overall = Progress::Done;
        blocks.retain_mut(|block| {
            let mut progress = block.uses.progress(current, relaxed);
            if progress == Progress::Done {
                progress = Progress::of(self.free_idle(relaxed, block));
            }
            overall = overall.max(progress);
            progress != Progress::Done
        });
        lock(&self.dropped).blocks.append(&mut blocks);
        overall
    }

    fn free_idle(&self, relaxed: &Relaxed, block: &Retired) -> Result<bool> {
        let current = self.context.enter()?;
        if block.bytes == 0 {
            return Ok(true);
        }
        // SAFETY: the block came from the allocator that frees it, and its uses have finished.
        unsafe {
            match &self.ordered {
                Some(pool) => pool.free(self.side.get(current), relaxed, block.address),
                None => current.free(relaxed, block.address),
            }
        }?;
        self.disown(block.bytes);
        Ok(true)
    }

    fn background_turn(&self, relaxed: &Relaxed, since: Option<Instant>) -> Progress {
        let _sweeping = lock(&self.sweeping);
        let progress = match self.context.enter() {
            Ok(current) => {
                let before = self.used();
                let cutoff = since.or_else(|| Instant::now().checked_sub(GRACE));
                let progress =
                    cutoff.map_or(Progress::Later, |cutoff| self.sweep(current, relaxed, cutoff));
                // The driver gives back what exceeds the threshold only at a synchronisation.
                if self.used() < before {
                    _ = self
                        .follow_buffers()
                        .and_then(|()| self.side.get(current).synchronize(relaxed));
                }
                progress
            }
            Err(error) if error.kind() == ErrorKind::Fault => {
                let lost = std::mem::take(&mut lock(&self.dropped).blocks);
                drop(lost);
                Progress::Done
            }
            Err(_) => Progress::Later,
        };
        let mut dropped = lock(&self.dropped);
        dropped.job_posted = !dropped.blocks.is_empty();
        if dropped.job_posted { progress.max(Progress::Later) } else { Progress::Done }
    }

    /// Waits for dropped blocks, frees them, and gives all idle memory back to the device.
    pub fn trim(&self, relaxed: &Relaxed) -> Result<()> {
        RELEASES.flush(Some(self.context.id()));
        let current = self.context.enter()?;
        self.side.get(current).synchronize(relaxed)?;
        self.ordered.iter().try_for_each(|pool| pool.trim(relaxed))
    }
}

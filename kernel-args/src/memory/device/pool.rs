//! Hands out blocks: from the cache where it can, and else from the driver.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::block::Block;
use super::cache::{Cache, roomy};
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{
    Context, Current, MemoryPool, OwnedStream, Relaxed, Stream, StreamKey, UserStream, lock,
};
use crate::memory::tracking::{Timelines, Waiter};
use crate::{Error, ErrorKind, Result};

/// How device memory is allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AllocationMode {
    /// From a pool of the runtime's own, in stream order. Such memory has no IPC handle, and other
    /// devices cannot access it.
    StreamOrdered,
    /// With `cuMemAlloc`, for drivers and devices without pools, and for memory that other
    /// processes or devices use. It is as safe, and slower.
    Synchronous,
}

/// Which dropped blocks an allocation may take.
#[derive(Clone, Copy)]
pub(crate) enum Reuse {
    /// Those whose uses are all queued. Using another would flush somebody's scope.
    Queued,
    /// In a scope: any.
    AtOnce,
    /// In a parallel scope, which began at this [count of drops](Pool::drops): one of a few in
    /// turn. Reusing a block at once would tie independent steps to each other.
    InTurn { since: u64 },
}

/// One allocation looks at this many finished blocks at most, however many there are.
const MOST_INSPECTED: usize = 8;

/// How many dropped blocks of one size take turns in a parallel scope. Large ones get the fewest.
const TURNS: RangeInclusive<usize> = 4..=16;

/// What the pool may hold beyond five quarters of the most that was live at once.
const SPARE_BYTES: usize = 40 << 20;

pub(crate) struct Pool {
    pub context: Arc<Context>,
    pub timelines: Arc<Timelines>,
    pub(super) ordered: Option<MemoryPool>,
    /// Never made to wait for the user's work.
    side: OwnedStream,
    /// The one stream that has read cudarc's slices so far, or 0 before the first.
    slice_reader: AtomicUsize,
    /// From the second on, the stream that joins their reads.
    join: OnceLock<OwnedStream>,
    retention: usize,
    /// Bytes that the driver has given and not got back.
    used: AtomicUsize,
    /// The most of them that allocations were seen to have at once.
    peak: AtomicUsize,
    /// How many bytes in allocations the driver's release threshold allows for.
    allowed_for: AtomicUsize,
    serials: AtomicU64,
    /// Drops take this lock, so it is never held across a driver call.
    pub(super) cache: Mutex<Cache<Arc<Block>>>,
    /// Whether a background job looks after the cache. It changes under the cache's lock.
    pub(super) swept: AtomicBool,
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
            timelines: Arc::default(),
            ordered,
            side: OwnedStream::new(current)?,
            slice_reader: AtomicUsize::new(0),
            join: OnceLock::new(),
            retention,
            used: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            allowed_for: AtomicUsize::new(0),
            serials: AtomicU64::new(0),
            cache: Mutex::new(Cache::new()),
            swept: AtomicBool::new(false),
        }))
    }

    pub fn mode(&self) -> AllocationMode {
        match self.ordered {
            Some(_) => AllocationMode::StreamOrdered,
            None => AllocationMode::Synchronous,
        }
    }

    pub fn side_stream<'a>(&'a self, current: Current<'a>) -> Stream<'a> {
        self.side.get(current)
    }

    /// Where a read of cudarc's slices on `reader` waits for the earlier reads. While only one
    /// stream reads, that does so itself. Several would then take turns.
    #[inline]
    pub fn join_stream<'a>(
        &'a self,
        current: Current<'a>,
        reader: StreamKey,
    ) -> Result<Option<Stream<'a>>> {
        let (only, order) = (&self.slice_reader, Ordering::Relaxed);
        if self.join.get().is_none()
            && only.load(order) != reader.0
            && only.compare_exchange(0, reader.0, order, order).is_err()
        {
            let _relaxed = Relaxed::enter()?;
            _ = self.join.set(OwnedStream::new(current)?);
        }
        Ok(self.join.get().map(|join| join.get(current)))
    }

    pub fn used(&self) -> usize {
        self.used.load(Ordering::Relaxed)
    }

    pub fn reserved(&self, _: Current<'_>, _: &Relaxed) -> Result<usize> {
        self.ordered.as_ref().map_or(Ok(self.used()), MemoryPool::reserved)
    }

    /// The most bytes in the cache. Unlike what is idle in the driver's pool, they are of no use to
    /// anyone else.
    #[inline]
    pub(super) fn cache_limit(&self) -> usize {
        self.retention.min(self.context.limits.memory / 4)
    }

    /// The most bytes that may stay in a cache of `cached`, if `more` are about to be allocated.
    pub(super) fn room(&self, cached: usize, more: usize) -> usize {
        let live = self.used().saturating_sub(cached).saturating_add(more);
        let mut peak = self.peak.load(Ordering::Relaxed);
        if live > peak {
            peak = live.min(self.context.limits.memory);
            self.peak.fetch_max(peak, Ordering::Relaxed);
        }
        self.cache_limit().min((peak + peak / 4 + SPARE_BYTES).saturating_sub(live))
    }

    /// A count that grows with every drop.
    pub fn drops(&self) -> u64 {
        lock(&self.cache).arrivals
    }

    /// Fewer bytes than this are not worth making anything wait for.
    pub(super) fn slack(&self) -> usize {
        self.context.limits.memory / 1024
    }

    /// A block for use in the order of the stream, or in its capture.
    #[inline]
    pub(super) fn take(
        self: &Arc<Self>,
        on: UserStream<'_>,
        bytes: usize,
        reuse: Reuse,
    ) -> Result<Arc<Block>> {
        // A graph may be replayed on any stream, so it gets a block that has no earlier uses.
        if on.is_capturing()? {
            return self.take_other(on, true, bytes);
        }
        let ready = match reuse {
            Reuse::Queued => lock(&self.cache).take_ready(on.key(), bytes, |block| {
                block.tracker.is_sole(on.key()) || !block.tracker.is_in_sequence()
            }),
            Reuse::AtOnce => lock(&self.cache).take_ready(on.key(), bytes, |_| true),
            Reuse::InTurn { since } => {
                let turns = (self.slack() / 4 / bytes.max(1)).clamp(*TURNS.start(), *TURNS.end());
                let mut cache = lock(&self.cache);
                let is_full = cache.bytes > self.room(cache.bytes, bytes);
                cache.take_in_turn((on.key(), bytes), (since, turns), is_full)
            }
        };
        ready.map_or_else(|| self.take_other(on, false, bytes), Ok)
    }

    #[inline(never)]
    fn take_other(
        self: &Arc<Self>,
        on: UserStream<'_>,
        capturing: bool,
        bytes: usize,
    ) -> Result<Arc<Block>> {
        let (relaxed, home) = (&Relaxed::enter()?, self.timelines.of(on));
        let mut size = bytes;
        if !capturing && bytes > 0 {
            if let Some(block) = self.take_shared(on, relaxed, bytes)? {
                return Ok(block);
            }
            size = lock(&self.cache).size_for(on.key(), bytes);
            self.free_excess(on, relaxed, size)?;
        }
        // On a capturing stream the driver would make an allocation node. A graph with one cannot
        // be cloned or nested, and its memory stays taken after it is destroyed.
        let side = self.side.get(on.current);
        let range = self.allocate(if capturing { side } else { *on }, relaxed, [bytes, size])?;
        let serial = self.serials.fetch_add(1, Ordering::Relaxed);
        let block = Arc::new(Block { serial, ..Block::new(&self.timelines, home, range) });
        let finished = if bytes == 0 {
            block.tracker.forget_allocation();
            Ok(())
        } else if capturing {
            side.synchronize(relaxed).map(|()| block.tracker.forget_allocation())
        } else {
            self.timelines.record(on)
        };
        match finished.and_then(|()| self.follow_allocations()) {
            Ok(()) => Ok(block),
            Err(error) => {
                _ = capturing && side.drain();
                self.put(block);
                Err(error)
            }
        }
    }

    /// Looks at the stream's blocks that went to other streams. One that they are not done with
    /// is taken only if the stream is far ahead of them, since it then has to wait.
    fn take_shared(
        self: &Arc<Self>,
        on: UserStream<'_>,
        relaxed: &Relaxed,
        bytes: usize,
    ) -> Result<Option<Arc<Block>>> {
        let mut inspected = 0;
        loop {
            let taken = lock(&self.cache).take_shared(on.key(), self.slack());
            let Some((block, far_ahead)) = taken else { return Ok(None) };
            let (tracker, fits) = (&block.tracker, (bytes..=roomy(bytes)).contains(&block.bytes));
            inspected += usize::from(!far_ahead);
            let usable = !tracker.is_in_sequence()
                && (far_ahead && (fits || self.ordered.is_some())
                    || inspected <= MOST_INSPECTED
                        && tracker.progress(on.current, relaxed, &mut Vec::new())
                            == Progress::Done);
            // A capture on the other stream can be in the way.
            if !usable || tracker.wait(Waiter::Stream(*on), tracker.all).is_err() {
                self.file(|cache| cache.put_shared(block.label(), block, true));
                return on.current.context().enter().map(|_| None);
            }
            tracker.stamp(on, None, tracker.all);
            let recorded = self.timelines.after_launch(on);
            if fits && recorded.is_ok() {
                return Ok(Some(block));
            }
            // SAFETY: the block is out of the cache, and goes back only if it was not freed.
            let free = || unsafe { self.free_in_order(*on, relaxed, &block) };
            if fits || !far_ahead || self.ordered.is_none() || free().is_err() {
                self.put(block);
            }
            recorded?;
        }
    }

    /// Frees the stream's own blocks while the cache holds too much beside `more` new bytes. That
    /// takes no wait, but flushes a scope that has steps on one.
    pub(super) fn free_excess(
        self: &Arc<Self>,
        on: UserStream<'_>,
        relaxed: &Relaxed,
        more: usize,
    ) -> Result<()> {
        loop {
            let mut cache = lock(&self.cache);
            let excess = self.ordered.is_some() && cache.bytes > self.room(cache.bytes, more);
            let Some(block) = excess.then(|| cache.take_largest_ready(on.key())).flatten() else {
                drop(cache);
                return self.follow_allocations();
            };
            drop(cache);
            // SAFETY: the block is out of the cache, and goes back only if it was not freed.
            let free = || unsafe { self.free_in_order(*on, relaxed, &block) };
            if free().is_err() {
                self.put(block);
                return on.current.context().enter().map(drop);
            }
        }
    }

    /// The address and the size of new memory: `wanted` bytes, or just `bytes` if it is short.
    fn allocate(
        &self,
        stream: Stream<'_>,
        relaxed: &Relaxed,
        [bytes, wanted]: [usize; 2],
    ) -> Result<(u64, usize)> {
        let attempt = |size| match &self.ordered {
            _ if size == 0 => Ok((0, 0)),
            Some(pool) => Ok((pool.allocate(stream, relaxed, size)?, size)),
            None => Ok((stream.current.allocate(relaxed, size)?, size)),
        };
        let (mut address, total) = (attempt(wanted), self.context.limits.memory);
        let ran_out = |address: &Result<_>| {
            address.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfMemory)
        };
        // More than the device has cannot be helped by waiting.
        if ran_out(&address) && bytes <= total {
            log::debug!("out of device memory for {bytes} bytes: trimming the pool to try again");
            stream.synchronize(relaxed)?;
            self.trim(relaxed)?;
            address = attempt(bytes);
        }
        if ran_out(&address) {
            let used = self.used();
            return address.map_err(|error| {
                error.about(format_args!(
                    "cannot allocate {bytes} bytes on a device with {total}, of which this runtime \
                 uses {used}"
                ))
            });
        }
        address.inspect(|&(_, size)| _ = self.used.fetch_add(size, Ordering::Relaxed))
    }

    /// Makes `stream` wait for the uses of a dropped block, and frees it there.
    ///
    /// # Safety
    ///
    /// The block is this pool's, and after a success it gets no more uses.
    pub(super) unsafe fn free_in_order(
        &self,
        stream: Stream<'_>,
        relaxed: &Relaxed,
        block: &Block,
    ) -> Result<()> {
        if block.bytes > 0 {
            let pool = self.ordered.as_ref().expect("only a pool frees in stream order");
            block.tracker.wait(Waiter::Stream(stream), block.tracker.all)?;
            // SAFETY: the block is the pool's, nothing can use it again, and the stream has waited.
            unsafe { pool.free(stream, relaxed, block.address) }?;
        }
        self.used.fetch_sub(block.bytes, Ordering::Relaxed);
        Ok(())
    }

    /// # Safety
    ///
    /// The block is this pool's, its uses have finished, and after a success it gets no more.
    pub(super) unsafe fn free_idle(&self, relaxed: &Relaxed, block: &Block) -> Result<()> {
        let current = self.context.enter()?;
        // SAFETY: the block came from the allocator that frees it, and nothing uses it.
        unsafe {
            match &self.ordered {
                _ if block.bytes == 0 => Ok(()),
                Some(pool) => pool.free(self.side.get(current), relaxed, block.address),
                None => current.free(relaxed, block.address),
            }
        }?;
        self.used.fetch_sub(block.bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Raises the driver's release threshold by the bytes in live allocations. The driver counts
    /// those against it, but only cached and idle memory should count against the retention.
    pub(super) fn follow_allocations(&self) -> Result<()> {
        let Some(pool) = &self.ordered else { return Ok(()) };
        let live = self.used().saturating_sub(lock(&self.cache).bytes);
        let rounded = live - live % (self.retention / 4).max(1);
        if self.allowed_for.swap(rounded, Ordering::Relaxed) != rounded {
            pool.set_release_threshold(self.retention.saturating_add(rounded))?;
        }
        Ok(())
    }

    /// Waits for dropped blocks, frees them, and gives all idle memory back to the device.
    pub fn trim(&self, relaxed: &Relaxed) -> Result<()> {
        RELEASES.flush(Some(self.context.id()));
        self.peak.store(0, Ordering::Relaxed);
        self.side.get(self.context.enter()?).synchronize(relaxed)?;
        self.ordered.iter().try_for_each(|pool| pool.trim(relaxed))
    }
}

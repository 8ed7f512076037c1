//! Small host arguments and copies: one pinned chunk per stream, mirrored in a device block.
//!
//! Launches append to it and send what is new in one copy. Inputs that it already holds are found
//! by content. When it is full it starts over, at the cost of one event: the chunk is swapped for
//! another, and the block is simply overwritten, since the stream runs in order.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex};

use foldhash::fast::FixedState;

use super::copy::Span;
use super::route::Way;
use super::staging::{CHUNK_BYTES, Chunk, Staging};
use crate::Result;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{CopyKernel, HostPtr, Relaxed, Stream, UserStream, lock};
use crate::memory::device::{DeviceAllocation, Pool};
use crate::memory::sizes::DEVICE_ALIGN;
use crate::memory::tracking::{Timeline, Waiter, now};

pub(crate) const ARENA_BYTES: usize = CHUNK_BYTES;
/// The most that one launch or copy puts in an arena.
pub(crate) const SMALL_BYTES: usize = ARENA_BYTES / 4;

/// Above this, a copy engine is faster.
const LARGEST_KERNEL_COPY: usize = 64 << 10;

pub(crate) struct Arena {
    stream: Arc<Timeline>,
    /// The stamp of the last work that used it.
    last_use: u64,
    staging: Arc<Staging>,
    /// Uploads and downloads need none, so it comes with the first launch.
    mirror: Option<DeviceAllocation>,
    /// The mirror's.
    address: u64,
    /// `None` only on the way to being dropped.
    chunk: Option<Chunk>,
    /// What the next `send` copies.
    unsent: Range<usize>,
    /// Where the next argument goes.
    end: usize,
    /// Where the last cached input ends.
    cached_end: usize,
    /// From the hash of an input to where it is.
    cached: HashMap<u64, Range<u32>, FixedState>,
}

impl Arena {
    fn host(&self, offset: usize) -> HostPtr {
        self.chunk.as_ref().expect("an arena in use has a chunk").start().plus(offset)
    }

    pub fn room(&self) -> usize {
        ARENA_BYTES - self.end
    }

    fn claim(&mut self, bytes: usize) -> usize {
        let (offset, padded) = (self.end, bytes.next_multiple_of(DEVICE_ALIGN));
        assert!(padded <= self.room(), "callers make room first");
        self.end += padded;
        offset
    }

    /// Appends host data for the next [`send`](Self::send), and returns its device address.
    ///
    /// # Safety
    ///
    /// `from` is valid for reading `bytes`.
    pub unsafe fn put(&mut self, from: HostPtr, bytes: usize) -> u64 {
        let offset = self.claim(bytes);
        self.unsent = if self.unsent.is_empty() { offset } else { self.unsent.start }..self.end;
        // SAFETY: the claimed range is inside the chunk, and no copy has been queued on it.
        unsafe { self.host(offset).get().copy_from_nonoverlapping(from.get(), bytes) };
        self.address + offset as u64
    }

    /// [`put`](Self::put) for data that kernels only read, unless the same bytes are here already.
    pub fn put_cached(&mut self, data: &[u8]) -> u64 {
        let hash = FixedState::default().hash_one(data);
        if let Some(range) = self.cached.get(&hash) {
            // SAFETY: the range was filled from a slice, and only read since.
            let held = unsafe {
                std::slice::from_raw_parts(self.host(range.start as usize).get(), range.len())
            };
            if held == data {
                return self.address + u64::from(range.start);
            }
        }
        let start = self.end as u32;
        self.cached.insert(hash, start..start + data.len() as u32);
        // SAFETY: it is a slice.
        let address = unsafe { self.put(HostPtr::new(data.as_ptr()), data.len()) };
        self.cached_end = self.end;
        address
    }

    /// Queues one copy of all that was put since the last.
    #[inline]
    pub fn send(&mut self, stream: Stream<'_>) -> Result<()> {
        let Range { start, end } = self.unsent;
        if start < end {
            let (to, from) = (self.address + start as u64, self.host(start).get());
            // SAFETY: the range is inside both. Both outlive the stream's work, and the host writes
            // to it again only in another chunk.
            unsafe { stream.upload(to, from, end - start) }?;
            self.unsent.start = end;
        }
        Ok(())
    }

    /// Device memory for an output, right behind what was just put.
    pub fn reserve(&mut self, bytes: usize) -> u64 {
        self.address + self.claim(bytes) as u64
    }

    /// Queues, behind a kernel, one copy back of everything from `address` on, which holds no
    /// cached input.
    pub fn fetch(&mut self, stream: Stream<'_>, address: u64) -> Result<()> {
        let offset = (address - self.address) as usize;
        let (to, bytes) = (self.host(offset), self.end - offset);
        // SAFETY: the range is inside both, and both outlive the stream's work.
        unsafe {
            match self.staging.copy_kernel.as_ref().filter(|_| bytes <= LARGEST_KERNEL_COPY) {
                Some(kernel) => kernel.download(stream, to, address, bytes),
                None => stream.download(to.get(), address, bytes),
            }
        }
    }

    /// Queues an upload through the chunk, or waits for a download through it.
    ///
    /// # Safety
    ///
    /// The device range outlives the stream's work, and the host range is valid for the direction.
    pub unsafe fn copy(&mut self, way: Way, on: Stream<'_>, span: Span) -> Result<()> {
        // Whatever a failed launch has left goes first, so that no later send spans this range.
        self.send(on)?;
        let offset = self.claim(span.bytes);
        let (staged, Span { host, bytes, .. }) = (self.host(offset), span);
        // SAFETY: the claimed range is inside the chunk, which outlives the stream's work, and the
        // host touches it only before an upload or after the wait for a download.
        unsafe {
            if way == Way::Up {
                staged.get().copy_from_nonoverlapping(host.get(), bytes);
            }
            Span { host: staged, ..span }.queue(way, on)?;
            if way == Way::Down {
                on.synchronize(&Relaxed::enter()?)?;
                host.get().copy_from_nonoverlapping(staged.get(), bytes);
                self.rewind();
            }
        }
        Ok(())
    }

    /// Gives up all behind the cached inputs, so that the next launch finds warm pages.
    ///
    /// # Safety
    ///
    /// All was sent, and the stream has finished with it.
    pub unsafe fn rewind(&mut self) {
        self.end = self.cached_end;
    }

    /// Where the host finds what was fetched from `address`.
    pub fn fetched(&self, address: u64) -> HostPtr {
        self.host((address - self.address) as usize)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // The arena's stream owns the mirror, and no other has used it since.
        self.mirror.iter().for_each(|mirror| mirror.tracker.stamp_sole(true, self.last_use));
        let mut chunk @ Some(_) = self.chunk.take() else { return };
        let (staging, stream, stamp) = (self.staging.clone(), self.stream.clone(), self.last_use);
        RELEASES.post(staging.context.id(), move |relaxed, _| {
            let failed = |error| Progress::of(Err(error));
            let progress = staging
                .context
                .enter()
                .map_or_else(failed, |on| stream.progress(on, relaxed, stamp));
            if let Some(chunk) = chunk.take_if(|_| progress == Progress::Done) {
                staging.put_idle(chunk);
            }
            progress
        });
    }
}

/// The arenas that no launch is using. A launch takes its stream's out, so no lock is held while it
/// waits for a kernel.
pub(crate) struct Arenas {
    pool: Arc<Pool>,
    staging: Arc<Staging>,
    /// Least recently used first.
    #[allow(clippy::vec_box, reason = "they move in and out on every launch")]
    idle: Mutex<Vec<Box<Arena>>>,
}

impl Arenas {
    pub fn new(pool: &Arc<Pool>, staging: &Arc<Staging>) -> Self {
        Self { pool: pool.clone(), staging: staging.clone(), idle: Mutex::default() }
    }

    pub fn copy_kernel(&self) -> Option<Arc<CopyKernel>> {
        self.staging.copy_kernel.clone()
    }

    /// An arena for launches on the stream, with `room` to spare, unless staging has no chunk to
    /// give. Whoever has used it puts it back before the stream's next event is recorded.
    #[inline]
    pub fn take(&self, on: UserStream<'_>, room: usize) -> Result<Option<TakenArena<'_>>> {
        let mut arena = self.take_for_copy(on, room)?;
        if let Some(arena) = arena.as_mut().filter(|arena| arena.mirror.is_none()) {
            let mirror = DeviceAllocation::new(&self.pool, on, ARENA_BYTES)?;
            mirror.tracker.wait(Waiter::Stream(*on), mirror.tracker.all)?;
            mirror.tracker.stamp(on, None, mirror.tracker.all);
            (arena.address, arena.mirror) = (mirror.address, Some(mirror));
        }
        Ok(arena)
    }

    /// [`take`](Self::take) for [`Arena::copy`] alone.
    #[inline]
    pub fn take_for_copy(&self, on: UserStream<'_>, room: usize) -> Result<Option<TakenArena<'_>>> {
        let (key, mut idle) = (on.key(), lock(&self.idle));
        let found =
            idle.iter().rposition(|arena| arena.stream.key == key).map(|index| idle.remove(index));
        drop(idle);
        let arena = match found {
            Some(arena) if arena.room() >= room => Some(arena),
            _ if self.staging.most_chunks == 0 => None,
            full => self.start_over(on, full)?,
        };
        Ok(arena.map(|arena| TakenArena(self, Some(arena))))
    }

    #[cold]
    fn start_over(
        &self,
        on: UserStream<'_>,
        full: Option<Box<Arena>>,
    ) -> Result<Option<Box<Arena>>> {
        let relaxed = &Relaxed::enter()?;
        let mut arena = full.map_or_else(|| self.create(on, relaxed), Ok)?;
        if let Some(full) = arena.chunk.take() {
            self.staging.put_after(full, *on)?;
        }
        (arena.unsent, arena.end, arena.cached_end) = (0..0, 0, 0);
        arena.cached.clear();
        arena.chunk = self.staging.take(*on, relaxed)?;
        Ok(arena.chunk.is_some().then_some(arena))
    }

    fn create(&self, on: UserStream<'_>, relaxed: &Relaxed) -> Result<Box<Arena>> {
        // One for now, and one for when that is full.
        self.staging.reserve(on.current, relaxed, 2)?;
        let most_inputs = ARENA_BYTES / DEVICE_ALIGN;
        Ok(Box::new(Arena {
            stream: self.pool.timelines.of(on),
            last_use: 0,
            staging: self.staging.clone(),
            mirror: None,
            address: 0,
            chunk: None,
            unsent: 0..0,
            end: 0,
            cached_end: 0,
            cached: HashMap::with_capacity_and_hasher(most_inputs, FixedState::default()),
        }))
    }

    #[inline]
    pub fn put_back(&self, mut arena: Box<Arena>) {
        arena.last_use = now();
        let mut idle = lock(&self.idle);
        idle.push(arena);
        // The other half of the chunks is for large arguments.
        if idle.len() > self.staging.most_chunks.div_ceil(2) {
            idle.remove(0);
        }
    }

    pub fn clear(&self) {
        lock(&self.idle).clear();
    }
}

/// An arena that goes back when this is dropped.
pub(crate) struct TakenArena<'a>(&'a Arenas, Option<Box<Arena>>);

impl TakenArena<'_> {
    /// Leaves it to the caller to put the arena back.
    pub fn detach(mut self) -> Box<Arena> {
        self.1.take().expect("taken only at the end")
    }
}

impl Deref for TakenArena<'_> {
    type Target = Arena;

    fn deref(&self) -> &Arena {
        self.1.as_ref().expect("taken only at the end")
    }
}

impl DerefMut for TakenArena<'_> {
    fn deref_mut(&mut self) -> &mut Arena {
        self.1.as_mut().expect("taken only at the end")
    }
}

impl Drop for TakenArena<'_> {
    fn drop(&mut self) {
        self.1.take().into_iter().for_each(|arena| self.0.put_back(arena));
    }
}

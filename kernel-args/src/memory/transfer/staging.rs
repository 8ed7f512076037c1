//! The pinned chunks that host data passes through, kept under a cap.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use smallvec::SmallVec;

use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{
    Context, CopyKernel, Current, Event, HostPtr, PinnedMemory, Relaxed, Stream, StreamKey, lock,
};
use crate::memory::byte_counter::ByteCounter;
use crate::{ErrorKind, Result};

/// One size for all, so that no mix of requests can fragment the pool.
pub(crate) const CHUNK_BYTES: usize = 1 << 20;

/// Whoever holds one has it to themselves. Dropping it frees it, so no copy may be in flight then.
pub(crate) struct Chunk {
    memory: PinnedMemory,
    pub event: Event,
}

impl Chunk {
    pub fn start(&self) -> HostPtr {
        self.memory.start()
    }
}

#[derive(Default)]
struct Spare {
    idle: Vec<Chunk>,
    /// Oldest first. Each is free once its event completes.
    in_flight: VecDeque<(StreamKey, Chunk)>,
}

pub(crate) struct Staging {
    pub(super) context: Arc<Context>,
    pub(crate) most_chunks: usize,
    pub(super) copy_kernel: Option<Arc<CopyKernel>>,
    /// Until the driver has freed them, which is some time after a drop.
    pinned: ByteCounter,
    spare: Mutex<Spare>,
}

impl Staging {
    pub fn new(current: Current<'_>, relaxed: &Relaxed, limit: usize) -> Result<Arc<Self>> {
        // Such a device copies from ordinary memory as fast as from pinned.
        let most_chunks = if current.limits.host_page_tables { 0 } else { limit / CHUNK_BYTES };
        Ok(Arc::new(Self {
            context: current.context().clone(),
            most_chunks,
            // Now, since loading a module may wait for the kernels of every stream.
            copy_kernel: if most_chunks > 0 { CopyKernel::load(current, relaxed)? } else { None },
            pinned: ByteCounter::default(),
            spare: Mutex::default(),
        }))
    }

    pub fn pinned_bytes(&self) -> usize {
        self.pinned.get()
    }

    /// Pins one more chunk, if the cap and the host allow.
    fn grow(&self, current: Current<'_>, relaxed: &Relaxed) -> Result<Option<Chunk>> {
        let Ok(share) = self.pinned.add(CHUNK_BYTES, self.most_chunks * CHUNK_BYTES) else {
            return Ok(None);
        };
        let event = Event::new(current)?;
        match PinnedMemory::new(current, relaxed, CHUNK_BYTES, false, share) {
            Ok(memory) => {
                log::debug!("pinned a staging chunk, which makes {} bytes", self.pinned.get());
                Ok(Some(Chunk { memory, event }))
            }
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                log::warn!("staging stays at {} bytes: {error}", self.pinned.get());
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Pins ahead what a transfer could have in flight, so that repeating it pins nothing more,
    /// whatever the timing.
    pub(crate) fn reserve(
        &self,
        current: Current<'_>,
        relaxed: &Relaxed,
        chunks: usize,
    ) -> Result<()> {
        let spare = lock(&self.spare);
        let missing = chunks.saturating_sub(spare.idle.len() + spare.in_flight.len());
        drop(spare);
        for _ in 0..missing {
            let Some(chunk) = self.grow(current, relaxed)? else { break };
            self.put_idle(chunk);
        }
        Ok(())
    }

    /// A chunk, if there is one without waiting or pinning. With `only`, one from that stream.
    pub(crate) fn try_take(
        &self,
        relaxed: &Relaxed,
        only: Option<StreamKey>,
    ) -> Result<Option<Chunk>> {
        let mut spare = lock(&self.spare);
        if only.is_none() && !spare.idle.is_empty() {
            return Ok(spare.idle.pop());
        }
        // A stream finishes its copies in order, so only its oldest is worth asking about.
        let mut busy = SmallVec::<[StreamKey; 16]>::new();
        for index in 0..spare.in_flight.len() {
            let (key, chunk) = &spare.in_flight[index];
            if !busy.contains(key) && only.is_none_or(|only| only == *key) {
                if chunk.event.is_done(relaxed)? {
                    return Ok(spare.in_flight.remove(index).map(|(_, chunk)| chunk));
                }
                busy.push(*key);
            }
        }
        Ok(None)
    }

    /// A chunk for `on`. At the cap this waits for one of that stream's own, and gives `None` if it
    /// has none in flight. An eighth of the chunks is left to other streams.
    pub(crate) fn take(&self, on: Stream<'_>, relaxed: &Relaxed) -> Result<Option<Chunk>> {
        let (key, most) = (on.key(), self.most_chunks - self.most_chunks / 8);
        // Polling, since another stream's chunk may come back first.
        for attempt in 0u32.. {
            let own = lock(&self.spare).in_flight.iter().filter(|(user, _)| *user == key).count();
            if let Some(chunk) = self.try_take(relaxed, (own >= most).then_some(key))? {
                return Ok(Some(chunk));
            }
            if attempt == 0
                && own < most
                && let Some(chunk) = self.grow(on.current, relaxed)?
            {
                return Ok(Some(chunk));
            }
            match attempt {
                _ if own == 0 => break,
                0..64 => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(attempt.min(1000).into())),
            }
        }
        Ok(None)
    }

    /// Takes back a chunk that no copy is using.
    pub(crate) fn put_idle(&self, chunk: Chunk) {
        lock(&self.spare).idle.push(chunk);
    }

    /// Takes back a chunk whose copies are all queued on `stream`.
    pub(crate) fn put_after(&self, chunk: Chunk, stream: Stream<'_>) -> Result<()> {
        let recorded = chunk.event.record(stream);
        match recorded {
            Ok(()) => lock(&self.spare).in_flight.push_back((stream.key(), chunk)),
            Err(_) => self.put_after_failure(chunk, stream),
        }
        recorded
    }

    /// Takes back a chunk whose event cannot be trusted: one that was never recorded reads as done.
    pub(crate) fn put_after_failure(&self, chunk: Chunk, stream: Stream<'_>) {
        if stream.drain() { self.put_idle(chunk) } else { std::mem::forget(chunk) }
    }

    /// Lets go of every spare chunk, each after its copies. Makes no driver call.
    pub fn release(&self) {
        let Spare { mut in_flight, .. } = std::mem::take(&mut *lock(&self.spare));
        RELEASES.post(self.context.id(), move |relaxed, _| {
            let mut overall = Progress::Done;
            in_flight.retain(|(_, chunk)| {
                let progress = Progress::of(chunk.event.is_done(relaxed));
                overall = overall.max(progress);
                progress != Progress::Done
            });
            overall
        });
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.release();
    }
}

//! Takes dropped blocks into the cache, and frees in the background what has been there too long
//! or does not fit.

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::block::Block;
use super::cache::Cache;
use super::pool::Pool;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Current, Event, OwnedStream, Relaxed, lock};
use crate::{ErrorKind, Result};

/// A block stays in the cache for one to two of these.
const PERIOD: Duration = Duration::from_secs(1);
/// A drop that waits for the background thread may be in a host callback that this thread is
/// waiting for, so it gives up after this long.
const LONGEST_HANDOVER: Duration = Duration::from_millis(50);

impl Pool {
    /// Takes a dropped block, and returns the bytes in the cache. Makes no driver call.
    #[inline]
    pub(super) fn put(self: &Arc<Self>, block: Arc<Block>) -> usize {
        if block.owner.is_some() {
            return 0;
        }
        block.exposed.store(false, Ordering::Relaxed);
        let (label, tracker) = (block.label(), &block.tracker);
        tracker.close();
        match tracker.is_only_on(block.home.key) {
            true => self.file(|cache| cache.put_ready(label, block)),
            false => self.file(|cache| cache.put_shared(label, block, false)),
        }
    }

    /// Keeps a dropped block from the cache until its uses have finished and its textures can go.
    #[cold]
    pub(super) fn put_after_textures(self: &Arc<Self>, block: Arc<Block>) {
        block.tracker.close();
        let pool = self.clone();
        RELEASES.post(pool.context.id(), move |relaxed, _| {
            let progress = match pool.context.enter() {
                Ok(current) => block.tracker.progress(current, relaxed, &mut Vec::new()),
                Err(error) => Progress::of(Err(error)),
            };
            if progress == Progress::Done {
                block.textures.clear();
                pool.put(block.clone());
            }
            progress
        });
    }

    /// Adds to the cache, sees that a job looks after it, and returns the bytes in it.
    #[inline]
    pub(super) fn file(self: &Arc<Self>, put: impl FnOnce(&mut Cache<Arc<Block>>)) -> usize {
        let mut cache = lock(&self.cache);
        put(&mut cache);
        if !self.swept.load(Ordering::Relaxed) {
            self.start_sweep(cache.arrivals);
        }
        cache.bytes
    }

    #[cold]
    fn start_sweep(self: &Arc<Self>, arrivals: u64) {
        self.swept.store(true, Ordering::Relaxed);
        let (mut sweep, mut period) = (Sweep::new(self), (Instant::now(), arrivals));
        RELEASES.post(self.context.id(), move |relaxed, awaited| {
            sweep.keep_up(relaxed, awaited, &mut period)
        });
    }

    /// Has the background thread free what the cache has too much, and waits for that. Makes no
    /// driver call.
    #[cold]
    pub(super) fn hand_back(self: &Arc<Self>) {
        let (mut sweep, (signal, handed_back)) = (Sweep::new(self), mpsc::channel::<()>());
        let mut signal = Some(signal);
        sweep.evict(0);
        RELEASES
            .post(self.context.id(), move |relaxed, _| sweep.free(relaxed, || drop(signal.take())));
        _ = handed_back.recv_timeout(LONGEST_HANDOVER);
    }
}

/// A job's blocks on their way out.
struct Sweep {
    pool: Arc<Pool>,
    blocks: Vec<Arc<Block>>,
    /// The ends of frees in stream order.
    frees: Vec<Event>,
    /// The last wait that the whole cache was emptied for.
    emptied_for: Option<Instant>,
}

impl Sweep {
    fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: pool.clone(), blocks: Vec::new(), frees: Vec::new(), emptied_for: None }
    }

    /// Leaves a full cache some room, so that the next drop does not fill it again.
    fn evict(&mut self, cutoff: u64) {
        let mut cache = lock(&self.pool.cache);
        // Blocks that other streams still use would only be replaced by new ones.
        let limit =
            self.pool.cache_limit().min(self.pool.room(cache.bytes, 0) + cache.shared_bytes);
        if cutoff > 0 || cache.bytes > limit {
            let room = if cache.bytes > limit { limit - limit / 8 } else { limit };
            self.blocks.append(&mut cache.evict(cutoff, room));
        }
    }

    /// The turn of the job that looks after the cache. `period` is when the current one began, and
    /// the cache's arrivals then. Someone who has waited `since` wants all that was there gone.
    fn keep_up(
        &mut self,
        relaxed: &Relaxed,
        since: Option<Instant>,
        period: &mut (Instant, u64),
    ) -> Progress {
        let arrivals = lock(&self.pool.cache).arrivals;
        let cutoff = match since {
            Some(since) if self.emptied_for != Some(since) => arrivals,
            None if period.0.elapsed() >= PERIOD => {
                std::mem::replace(period, (Instant::now(), arrivals)).1
            }
            _ => 0,
        };
        self.emptied_for = since.or(self.emptied_for);
        self.evict(cutoff);
        let progress = self.free(relaxed, || ());
        let cache = lock(&self.pool.cache);
        // A loop's one temporary is mostly out of the cache, and its drops would keep restarting
        // the job. So this ends only with a period, or for someone who waits.
        let may_end = cutoff > 0 || since.is_some();
        let goes_on = !may_end || !cache.is_empty() || progress != Progress::Done;
        self.pool.swept.store(goes_on, Ordering::Relaxed);
        if goes_on { progress.max(Progress::Later) } else { Progress::Done }
    }

    /// Frees what can be. `freed` is called before the driver is given time to unmap that.
    fn free(&mut self, relaxed: &Relaxed, freed: impl FnOnce()) -> Progress {
        if self.blocks.is_empty() && self.frees.is_empty() {
            freed();
            return Progress::Done;
        }
        let Self { pool, blocks, frees, .. } = self;
        let current = match pool.context.enter() {
            Ok(current) => current,
            Err(error) if error.kind() == ErrorKind::Fault => {
                (*blocks, *frees) = Default::default();
                return Progress::Done;
            }
            Err(_) => return Progress::Later,
        };
        let (mut overall, mut busy, before) =
            (Progress::Done, Vec::new(), blocks.len() + frees.len());
        let mut keeps = |progress| {
            overall = overall.max(progress);
            progress != Progress::Done
        };
        blocks.retain(|block| {
            keeps(match block.tracker.progress(current, relaxed, &mut busy) {
                Progress::Done => {
                    // SAFETY: the block is out of the cache, and its uses have finished.
                    let freed = unsafe { pool.free_idle(relaxed, block) };
                    Progress::of(freed.map(|()| true))
                }
                Progress::Waiting if pool.ordered.is_some() && block.bytes >= pool.slack() => {
                    // SAFETY: the block is out of the cache, and is let go of if this succeeds.
                    let end = unsafe { free_behind_uses(pool, current, relaxed, block) };
                    Progress::of(end.map(|end| frees.extend(end)).map(|()| true))
                }
                progress => progress,
            })
        });
        freed();
        frees.retain(|end| keeps(Progress::of(end.is_done(relaxed))));
        if blocks.len() + frees.len() < before {
            // The driver gives back what exceeds the threshold only at a synchronisation.
            _ = pool
                .follow_allocations()
                .and_then(|()| pool.side_stream(current).synchronize(relaxed));
        }
        overall
    }
}

/// Frees a block that is still in use, on a stream that holds up nothing else. The user's would not
/// do, since a capture may begin there at any time.
///
/// # Safety
///
/// The block is this pool's, and after a success it gets no more uses.
unsafe fn free_behind_uses(
    pool: &Pool,
    current: Current<'_>,
    relaxed: &Relaxed,
    block: &Block,
) -> Result<Option<Event>> {
    let owned = OwnedStream::new(current)?;
    let stream = owned.get(current);
    // SAFETY: it needs what this function does.
    unsafe { pool.free_in_order(stream, relaxed, block) }?;
    Ok(stream.record_event().ok())
}

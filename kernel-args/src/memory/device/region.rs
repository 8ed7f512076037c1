//! A range of a device buffer with no element type: what buffers and views have in common.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::allocation::DeviceAllocation;
use super::block::Owner;
use crate::driver::{Capture, StreamKey, UserStream, seldom};
use crate::memory::resources::Memory;
use crate::memory::tracking::{Access, Waiter};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub memory: &'a Memory,
    pub allocation: &'a DeviceAllocation<Arc<Memory>>,
    pub address: u64,
    pub bytes: usize,
    /// No other borrow can write to the allocation.
    pub unsplit: bool,
}

impl<'a> Region<'a> {
    #[inline]
    pub fn whole(allocation: &'a DeviceAllocation<Arc<Memory>>) -> Self {
        let (memory, address, bytes) = (&*allocation.holder, allocation.address, allocation.len);
        Self { memory, allocation, address, bytes, unsplit: true }
    }

    /// Gives out the address. From now on no step on the allocation can wait, so those that do are
    /// queued. If that fails, their scope reports it.
    pub fn expose(self) -> u64 {
        self.allocation.exposed.store(true, Ordering::SeqCst);
        _ = self.allocation.tracker.flush_marks(self.allocation.tracker.all, None);
        self.address
    }

    #[inline]
    pub fn is_exposed(self) -> bool {
        self.allocation.exposed.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn access(self, writes: bool) -> Access {
        let (start, end) = (self.address, self.address + self.bytes as u64);
        // A use up to the end counts for the block's spare bytes too, so that it can cover all.
        let all = self.allocation.tracker.all;
        let end = if end == all.start + self.allocation.len as u64 { all.end } else { end };
        Access { start, end, writes, unsplit: self.unsplit }
    }

    /// Stamps work on `stream` if that takes no wait and no lock, and says whether it did.
    #[inline(always)]
    pub fn try_stamp(&self, stream: StreamKey, writes: bool, stamp: u64) -> bool {
        let tracker = &self.allocation.tracker;
        if tracker.is_sole(stream) {
            tracker.stamp_sole(writes, stamp);
            return true;
        }
        seldom();
        tracker.stamp_reader(stream, self.access(writes), stamp)
    }

    /// Call this before queueing work on the range.
    #[inline]
    pub fn wait(self, waiter: Waiter<'_>, writes: bool) -> Result<()> {
        self.allocation.tracker.wait(waiter, self.access(writes))
    }

    /// Call this after queueing it.
    #[inline]
    pub fn stamp(self, on: UserStream<'_>, capture: Option<Capture>, writes: bool) {
        self.allocation.tracker.stamp(on, capture, self.access(writes))
    }

    /// The elements in `range`.
    pub(crate) fn slice<T>(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let len = self.bytes / size_of::<T>();
        // Wide, so that no bound can wrap.
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => len as u128,
        };
        if start > end || end > len as u128 {
            let message =
                format!("the range {start}..{end} is not within a buffer of {len} elements");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        let [start, end] = [start, end].map(|index| index as usize * size_of::<T>());
        Ok(Self { address: self.address + start as u64, bytes: end - start, ..self })
    }

    /// Whether it is of one of cudarc's slices, which a run on another stream holds.
    #[inline]
    pub(crate) fn is_held_elsewhere(self, on: StreamKey) -> bool {
        matches!(self.allocation.owner, Some(Owner::Slice)) && self.allocation.home.key != on
    }

    /// Orders a use through cudarc's traits. They cannot fail, and the work must not go ahead
    /// unordered, so this panics where that would return an error.
    pub(crate) fn for_cudarc(self, stream: &'a CudaStream, writes: bool) -> (u64, SyncOnDrop<'a>) {
        let (context, allocation) = (self.memory.context(), self.allocation);
        let ordered = context.enter().and_then(|current| {
            let (on, capture) = (current.stream(stream), current.stream(stream).capture()?);
            if capture.is_some() && matches!(allocation.owner, Some(Owner::Slice)) {
                let message =
                    "the view from `hold_mut` cannot be captured: a replay could outlive it";
                return Err(Error::new(ErrorKind::Capture, message));
            }
            capture.map(|it| on.keep_for(it, Box::new(allocation.share()))).transpose()?;
            allocation.tracker.for_cudarc(current, (stream, capture), self.access(writes))
        });
        let left =
            if context.is(stream.context()) { Ok(()) } else { context.leave_for(stream.context()) };
        let guard = left.and(ordered).unwrap_or_else(|error| {
            // After a fault, the work that is about to be queued fails by itself.
            assert!(
                error.kind() == ErrorKind::Fault,
                "cannot lend a device buffer to cudarc: {error}"
            );
            SyncOnDrop::Sync(None)
        });
        (self.address, guard)
    }
}

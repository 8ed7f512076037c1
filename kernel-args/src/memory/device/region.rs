//! A range of a device buffer with no element type: what buffers and views have in common.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::allocation::DeviceAllocation;
use crate::driver::{Capture, HostPtr, StreamKey, UserStream};
use crate::memory::resources::Memory;
use crate::memory::tracking::{Access, Waiter};
use crate::memory::transfer::{Span, Way};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub memory: &'a Memory,
    pub allocation: &'a Arc<DeviceAllocation>,
    pub address: u64,
    pub bytes: usize,
    /// No other borrow can write to the allocation.
    pub unsplit: bool,
}

impl<'a> Region<'a> {
    #[inline]
    pub fn access(self, writes: bool) -> Access {
        let (start, end) = (self.address, self.address + self.bytes as u64);
        Access { start, end, writes, unsplit: self.unsplit }
    }

    /// Whether it is of `memory`, and work on `stream` has nothing to wait for or to note.
    #[inline]
    pub fn is_only_on(&self, memory: &Memory, stream: StreamKey) -> bool {
        std::ptr::eq(self.memory, memory) && self.allocation.tracker.is_sole(stream)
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

    pub(crate) fn for_cudarc(self, stream: &'a CudaStream, writes: bool) -> (u64, SyncOnDrop<'a>) {
        (self.address, self.allocation.for_cudarc(stream, self.access(writes)))
    }

    /// Orders what `queue` queues on the range, keeps the memory for it, and puts an event behind
    /// it: a stream that wants the range later then waits for no more than that.
    fn work(
        self,
        on: UserStream<'_>,
        writes: bool,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let capture = on.capture()?;
        if self.bytes == 0 {
            return Ok(());
        }
        self.wait(Waiter::on(*on, capture), writes)?;
        capture
            .map(|capture| on.keep_for(capture, Box::new(self.allocation.clone())))
            .transpose()?;
        let queued = queue();
        self.stamp(on, capture, writes);
        queued.and(self.memory.pool.timelines.record(on))
    }

    pub(super) fn zero(self, stream: &Arc<CudaStream>) -> Result<()> {
        let on = self.memory.context().enter_stream(stream)?;
        // SAFETY: the range is inside the allocation, which outlives the work.
        self.work(on, true, || unsafe { on.zero(self.address, self.bytes) })
    }

    /// # Safety
    ///
    /// `host` is valid for reading, or for a download is borrowed exclusively and valid for writing.
    pub(super) unsafe fn copy<T>(
        self,
        way: Way,
        stream: &Arc<CudaStream>,
        host: *const [T],
    ) -> Result<()> {
        let (len, required) = (host.len(), self.bytes / size_of::<T>());
        if len != required {
            let message =
                format!("the host slice has {len} elements, and the device buffer {required}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        let on = self.memory.context().enter_stream(stream)?;
        on.refuse_capture("a copy between a host slice and the device")?;
        let span =
            Span { host: HostPtr::new(host.cast::<T>()), device: self.address, bytes: self.bytes };
        // SAFETY: the span is the slice and as much of the allocation, which outlives the work.
        self.work(on, way == Way::Up, || unsafe { self.memory.copy(way, on, span) })
    }
}

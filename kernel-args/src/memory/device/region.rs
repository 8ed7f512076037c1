//! A range of a device buffer with no element type: what buffers and views have in common.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};

use super::allocation::DeviceAllocation;
use crate::driver::{Capture, HostPtr, Relaxed, Stream, StreamKey, UserStream};
use crate::memory::resources::Memory;
use crate::memory::tracking::Access;
use crate::memory::transfer::{Span, Way};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    pub(crate) memory: &'a Memory,
    pub allocation: &'a Arc<DeviceAllocation>,
    pub address: u64,
    pub bytes: usize,
    /// No other borrow can write to the allocation.
    pub whole: bool,
}

impl<'a> Region<'a> {
    #[inline]
    pub fn access(self, writes: bool) -> Access {
        Access { writes, whole: self.whole }
    }

    /// Whether it is of `memory`, and work on `stream` has nothing to wait for or to note.
    #[inline]
    pub fn is_only_on(&self, memory: &Memory, stream: StreamKey) -> bool {
        std::ptr::eq(self.memory, memory) && self.allocation.tracker.is_sole(stream)
    }

    /// Call this before queueing work on the range.
    #[inline]
    pub fn acquire(self, on: UserStream<'_>, capture: Option<Capture>, writes: bool) -> Result<()> {
        self.allocation.tracker.acquire(on, capture, self.access(writes))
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

    pub(crate) fn zero(self, stream: &Arc<CudaStream>) -> Result<()> {
        let on = self.allocation.pool.context.enter_stream(stream)?;
        let capture = on.capture()?;
        self.acquire(on, capture, true)?;
        capture
            .iter()
            .try_for_each(|&capture| on.keep_for(capture, Box::new(self.allocation.clone())))?;
        // SAFETY: the range is inside the allocation, which now outlives the work on this stream.
        unsafe { on.zero(self.address, self.bytes) }
    }

    pub(crate) fn upload<T>(self, stream: &Arc<CudaStream>, from: &[T]) -> Result<()> {
        let (on, span, relaxed) = self.begin_copy(stream, from.as_ptr(), from.len(), true)?;
        // SAFETY: the span is the slice and as much of the allocation, which outlives the work.
        unsafe { self.memory.transfers.copy(Way::Up, on, &relaxed, &[span]) }
    }

    /// # Safety
    ///
    /// `to` is valid for writing `len` elements.
    pub(crate) unsafe fn download<T>(
        self,
        stream: &Arc<CudaStream>,
        to: *mut T,
        len: usize,
    ) -> Result<()> {
        let (on, span, relaxed) = self.begin_copy(stream, to, len, false)?;
        // SAFETY: the span is the caller's range and as much of the allocation.
        unsafe { self.memory.transfers.copy(Way::Down, on, &relaxed, &[span]) }
    }

    fn begin_copy<'s, T>(
        self,
        stream: &'s Arc<CudaStream>,
        host: *const T,
        len: usize,
        writes: bool,
    ) -> Result<(Stream<'s>, Span, Relaxed)>
    where
        'a: 's,
    {
        let required = self.bytes / size_of::<T>();
        if len != required {
            let message =
                format!("the host slice has {len} elements, and the device buffer {required}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        let on = self.allocation.pool.context.enter_stream(stream)?;
        on.refuse_capture("a copy between a host slice and the device")?;
        self.acquire(on, None, writes)?;
        let span = Span { host: HostPtr::new(host), device: self.address, bytes: self.bytes };
        Ok((*on, span, Relaxed::enter()?))
    }
}

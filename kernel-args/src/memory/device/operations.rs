//! Zeroing and copying a range of a buffer: on a stream, in a capture, or as a step of a scope.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::allocation::DeviceAllocation;
use super::pool::Reuse;
use super::region::Region;
use crate::driver::{Capture, HostPtr, Relaxed, UserStream};
use crate::memory::host::Copies;
use crate::memory::scopes::Scopes;
use crate::memory::tracking::Waiter;
use crate::memory::transfer::{SMALL_BYTES, Span, Way};
use crate::{Element, Error, ErrorKind, Result};

/// What a sequence's scope does with these operations on its stream.
pub(crate) trait MemoryScope {
    /// Queues what is recorded so far.
    fn flush(&self) -> Result<()>;

    fn zero(&self, on: UserStream<'_>, to: Region<'_>) -> Result<()>;

    fn copy(&self, on: UserStream<'_>, to: Region<'_>, from: Region<'_>) -> Result<()>;

    /// Says whether it could record the upload. `dense` bytes have no padding.
    ///
    /// # Safety
    ///
    /// `host` is valid for reading as many bytes as `to` has.
    unsafe fn upload(
        &self,
        on: UserStream<'_>,
        to: Region<'_>,
        host: HostPtr,
        dense: bool,
    ) -> Result<bool>;

    fn reuse(&self) -> Reuse;
}

thread_local!(pub(crate) static MEMORY_SCOPES: Scopes<dyn MemoryScope> = const { Scopes::new() });

/// Queues what this thread's scope on the stream has recorded, if it has one.
#[inline]
pub(crate) fn flush_scope(on: UserStream<'_>) -> Result<()> {
    Scopes::find(&MEMORY_SCOPES, on).map_or(Ok(()), |scope| scope.flush())
}

/// Orders what `queue` queues on the ranges, of which it writes those that say so, and keeps their
/// memory for it. An event follows, so that a stream which wants them later waits for no more.
fn work(
    on: UserStream<'_>,
    capture: Option<Capture>,
    uses: &[(Region<'_>, bool)],
    queue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    for &(region, writes) in uses {
        region.wait(Waiter::on(*on, capture), writes)?;
        capture
            .map(|capture| on.keep_for(capture, Box::new(region.allocation.share())))
            .transpose()?;
    }
    let (mut queued, mut recorded) = (queue(), None);
    uses.iter().for_each(|&(region, writes)| region.stamp(on, capture, writes));
    for timelines in uses.iter().map(|(region, _)| &region.memory.pool.timelines) {
        if recorded.replace(Arc::as_ptr(timelines)) != Some(Arc::as_ptr(timelines)) {
            queued = queued.and(timelines.record(on));
        }
    }
    queued
}

type Target<'s> = (UserStream<'s>, Option<Capture>, Option<Arc<dyn MemoryScope>>);

impl<'a> Region<'a> {
    /// The stream, and its capture or else its scope.
    fn enter<'s>(self, stream: &'s Arc<CudaStream>) -> Result<Target<'s>>
    where
        'a: 's,
    {
        let on = self.memory.context().enter_stream(stream)?;
        let capture = on.capture()?;
        Ok((on, capture, Scopes::find(&MEMORY_SCOPES, on).filter(|_| capture.is_none())))
    }

    fn require_len<T>(self, what: &str, len: usize) -> Result<()> {
        let required = self.bytes / size_of::<T>();
        if len != required {
            let message = format!("{what} has {len} elements, and the device buffer {required}");
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        Ok(())
    }

    pub(super) fn zero(self, stream: &Arc<CudaStream>) -> Result<()> {
        match self.enter(stream)? {
            _ if self.bytes == 0 => Ok(()),
            (on, _, Some(scope)) => scope.zero(on, self),
            (on, capture, None) => {
                // SAFETY: the range is inside the allocation, which outlives the work.
                work(on, capture, &[(self, true)], || unsafe { on.zero(self.address, self.bytes) })
            }
        }
    }

    /// Zeroes a new buffer ahead of a capture or a scope, whose steps may never run.
    pub(crate) fn zero_for_certain(self, stream: &Arc<CudaStream>) -> Result<()> {
        let (on, capture, scope) = self.enter(stream)?;
        let side = self.memory.pool.side_stream(on.current);
        // SAFETY: the range is inside the allocation, which outlives the work. One that was made
        // under a capture has no earlier uses.
        unsafe {
            match (capture, scope) {
                _ if self.bytes == 0 => Ok(()),
                (None, None) => Ok(()),
                (None, Some(_)) => {
                    work(on, None, &[(self, true)], || on.zero(self.address, self.bytes))
                }
                (Some(_), _) => {
                    let relaxed = Relaxed::enter()?;
                    side.zero(self.address, self.bytes)?;
                    side.synchronize(&relaxed).inspect_err(|_| _ = side.drain())
                }
            }
        }
    }

    /// `self` is borrowed exclusively, so the two do not overlap.
    pub(super) fn copy_from<T>(self, stream: &Arc<CudaStream>, from: Region<'_>) -> Result<()> {
        self.require_len::<T>("the source", from.bytes / size_of::<T>())?;
        self.memory.context().require(from.memory.context().cudarc(), "the source")?;
        match self.enter(stream)? {
            _ if self.bytes == 0 => Ok(()),
            (on, _, Some(scope)) => scope.copy(on, self, from),
            (on, capture, None) => {
                // SAFETY: each range is inside its allocation, which outlives the work.
                let copy = || unsafe { on.copy(self.address, from.address, self.bytes) };
                work(on, capture, &[(self, true), (from, false)], copy)
            }
        }
    }

    /// # Safety
    ///
    /// `host` is valid for reading, or for a download is borrowed exclusively and valid for
    /// writing.
    pub(super) unsafe fn transfer<T: Element>(
        self,
        way: Way,
        stream: &Arc<CudaStream>,
        host: *const [T],
    ) -> Result<()> {
        self.require_len::<T>("the host slice", host.len())?;
        let span =
            Span { host: HostPtr::new(host.cast::<T>()), device: self.address, bytes: self.bytes };
        let ((on, capture, scope), is_small) =
            (self.enter(stream)?, way == Way::Up && self.bytes <= SMALL_BYTES);
        if capture.is_some() && !(is_small && Copies::around(span).is_none()) {
            on.refuse_capture(
                "a download, or an upload of a `PinnedBuffer` or of more than 256 KiB,",
            )?;
        }
        // SAFETY: the span is the slice and as much of the allocation. That outlives the work, and
        // so does the snapshot, which the graph keeps.
        unsafe {
            match (capture, scope) {
                _ if self.bytes == 0 => Ok(()),
                (Some(capture), _) => {
                    let snapshot = DeviceAllocation::new(&self.memory.pool, on, self.bytes)?;
                    let from = snapshot.address;
                    self.memory.upload_beside_capture(on, &[Span { device: from, ..span }])?;
                    on.keep_for(capture, Box::new(snapshot))?;
                    work(on, Some(capture), &[(self, true)], || {
                        on.copy(self.address, from, self.bytes)
                    })
                }
                (_, Some(scope))
                    if is_small && scope.upload(on, self, span.host, T::__TYPE.dense)? =>
                {
                    Ok(())
                }
                (None, scope) => {
                    scope.map(|scope| scope.flush()).transpose()?;
                    work(on, None, &[(self, way == Way::Up)], || self.memory.copy(way, on, span))
                }
            }
        }
    }
}

//! Streams, and the copies and waits that go on them.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::CudaStream;

use super::api::{Api, Handle, call};
use super::deferred::Release;
use super::{Device, Event};
use crate::{Error, ErrorKind, Result};

const LEGACY: Handle = Handle(1);
pub(super) const PER_THREAD: Handle = Handle(2);
const NON_BLOCKING: u32 = 1;

/// A stream of a context that is current on this thread.
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub device: &'a Arc<Device>,
    pub(super) handle: Handle,
    /// It is of another context than `device`, whose faults are not that device's.
    foreign: bool,
}

/// Tells streams apart for as long as they live. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamKey(pub usize);

impl StreamKey {
    pub const LEGACY: Self = Self(LEGACY.0);

    #[inline]
    pub fn of(stream: &CudaStream) -> Self {
        Self::from_handle(Handle(stream.cu_stream() as usize))
    }

    #[inline]
    fn from_handle(handle: Handle) -> Self {
        match handle {
            Handle(0) => Self::LEGACY,
            PER_THREAD => Self::this_thread(),
            Handle(address) => Self(address),
        }
    }

    /// Real handles are aligned addresses, so odd numbers are free to name per-thread streams.
    fn this_thread() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(3);
        thread_local!(static KEY: Cell<usize> = const { Cell::new(0) });
        if KEY.get() == 0 {
            KEY.set(NEXT.fetch_add(2, Ordering::Relaxed));
        }
        Self(KEY.get())
    }

    /// The legacy stream or a per-thread one, which nobody can destroy.
    pub fn is_default(self) -> bool {
        self.0 % 2 == 1
    }

    pub fn is_per_thread(self) -> bool {
        self.is_default() && self != Self::LEGACY
    }
}

impl<'a> Stream<'a> {
    #[inline]
    pub fn new(device: &'a Arc<Device>, stream: &'a CudaStream) -> Self {
        Self { device, handle: Handle(stream.cu_stream() as usize), foreign: false }
    }

    /// A stream that cudarc passed in, which may be of any context.
    pub fn any(device: &'a Arc<Device>, stream: &'a CudaStream) -> Self {
        Self { foreign: !device.owns(stream.context()), ..Self::new(device, stream) }
    }

    #[inline]
    pub(super) fn api(self) -> &'static Api {
        self.device.api()
    }

    #[cold]
    pub(super) fn failure(self, call: &str, code: u32) -> Error {
        if self.foreign { self.api().failure(call, code) } else { self.device.failure(call, code) }
    }

    /// The legacy default stream. Work on it waits for every per-thread default stream.
    pub fn legacy(device: &'a Arc<Device>) -> Self {
        Self { device, handle: LEGACY, foreign: false }
    }

    #[inline]
    pub fn key(self) -> StreamKey {
        StreamKey::from_handle(self.handle)
    }

    /// An event that completes when the work queued so far has.
    pub fn mark(self) -> Result<Event> {
        let event = Event::new(self.device)?;
        event.record(self)?;
        Ok(event)
    }

    /// Makes later work wait for the work queued so far on `other`.
    pub fn follow(self, other: Stream<'_>) -> Result<()> {
        other.mark()?.block(self)
    }

    /// Spoils a capture, so it is only for a stream that nobody else can use.
    pub fn is_idle(self) -> Result<bool> {
        let api = self.device.api();
        // SAFETY: the stream is alive.
        Ok(!self.is_capturing()? && unsafe { api.query(api.cuStreamQuery, self.handle) }?)
    }

    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(self, cuStreamSynchronize(self.handle)) }
    }

    /// After a failure, waits until nothing queued can still touch memory, and says if that worked.
    pub fn settle(self) -> bool {
        (0..3).any(|_| self.synchronize().err().is_none_or(|e| e.kind() == ErrorKind::Fault))
    }

    /// # Safety
    ///
    /// Both ranges stay valid, and the host's unchanged, until the copy has run.
    pub unsafe fn upload(self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(self, cuMemcpyHtoDAsync_v2(to, from, bytes, self.handle)) }
    }

    /// # Safety
    ///
    /// Both ranges stay valid, and the host's untouched, until the copy has run.
    pub unsafe fn download(self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { call!(self, cuMemcpyDtoHAsync_v2(to, from, bytes, self.handle)) }
    }

    /// # Safety
    ///
    /// The range stays valid until the stream has zeroed it.
    pub unsafe fn zero(self, address: u64, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the range.
        unsafe { call!(self, cuMemsetD8Async(address, 0, bytes, self.handle)) }
    }
}

/// A stream of our own. cudarc does not count it, so it never turns cudarc's tracking on.
pub(crate) struct OwnedStream {
    handle: Handle,
    release: Release,
}

impl OwnedStream {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(device, cuStreamCreate(&mut handle, NON_BLOCKING)) }?;
        // SAFETY: every `Stream` made from the handle borrowed its owner.
        let destroy = move |device: &Device| unsafe { call!(device, cuStreamDestroy_v2(handle)) };
        Ok(Self { handle, release: Release::new(device, destroy) })
    }

    pub fn get(&self) -> Stream<'_> {
        Stream { device: &self.release.device, handle: self.handle, foreign: false }
    }
}

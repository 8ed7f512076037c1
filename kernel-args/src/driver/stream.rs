//! Streams, and the copies and waits that go on them.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cudarc::driver::CudaStream;

use super::api::{Api, call};
use super::context::{Context, Current};
use super::relaxed::Relaxed;
use super::release::Release;
use super::seldom::seldom;
use super::sys::Handle;
use super::thread_exit::{self, PER_THREAD};
use crate::{Error, ErrorKind, Result};

/// `CU_STREAM_LEGACY`.
const LEGACY: Handle = Handle(1);

/// A stream to queue work on, from this thread.
#[derive(Clone, Copy)]
pub(crate) struct Stream<'a> {
    pub current: Current<'a>,
    pub(super) handle: Handle,
    /// It is of another context than `current`, which its faults do not concern.
    other_context: bool,
}

/// A stream that the user gave us, which memory can keep alive.
#[derive(Clone, Copy)]
pub(crate) struct UserStream<'a> {
    stream: Stream<'a>,
    pub cudarc: &'a Arc<CudaStream>,
    key: StreamKey,
}

impl UserStream<'_> {
    #[inline]
    pub fn key(&self) -> StreamKey {
        self.key
    }
}

impl<'a> Deref for UserStream<'a> {
    type Target = Stream<'a>;

    #[inline]
    fn deref(&self) -> &Stream<'a> {
        &self.stream
    }
}

impl Context {
    /// A stream of any context, inside a call of cudarc's, which has made that context current.
    pub fn current_as<'a>(self: &'a Arc<Self>, stream: &'a CudaStream) -> Stream<'a> {
        Current::assume(self).stream(stream)
    }

    /// Enters the context to work on one of its streams.
    #[inline(always)]
    pub fn enter_stream<'a>(
        self: &'a Arc<Self>,
        on: &'a Arc<CudaStream>,
    ) -> Result<UserStream<'a>> {
        self.require(on.context(), "the stream")?;
        let (current, handle) = (self.enter()?, Handle(on.cu_stream() as usize));
        let stream = Stream { current, handle, other_context: false };
        Ok(UserStream { stream, cudarc: on, key: stream.key() })
    }
}

/// A number that no other thread has had. It is never 0.
#[inline(never)]
fn thread_id() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    thread_local!(static ID: Cell<usize> = const { Cell::new(0) });
    if ID.get() == 0 {
        ID.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    ID.get()
}

/// Tells streams apart for as long as they live. It is never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
            // Real handles are aligned addresses, so odd numbers are free to name these.
            PER_THREAD => {
                seldom();
                Self(2 * thread_id() + 1)
            }
            Handle(address) => Self(address),
        }
    }

    #[inline]
    pub fn is_per_thread(self) -> bool {
        self.0 % 2 == 1 && self != Self::LEGACY
    }
}

impl<'a> Current<'a> {
    /// One of cudarc's streams, which may be of any context.
    pub fn stream(self, stream: &'a CudaStream) -> Stream<'a> {
        let other_context = !self.is(stream.context());
        Stream { current: self, handle: Handle(stream.cu_stream() as usize), other_context }
    }
}

impl<'a> Stream<'a> {
    /// The legacy default stream. Work on it waits for every per-thread default stream.
    pub fn legacy(current: Current<'a>) -> Self {
        Self { current, handle: LEGACY, other_context: false }
    }

    /// The `cudaStream_t`.
    #[inline]
    pub fn raw(self) -> *mut std::ffi::c_void {
        std::ptr::with_exposed_provenance_mut(self.handle.0)
    }

    #[inline]
    pub(super) fn api(self) -> &'static Api {
        self.current.api()
    }

    #[cold]
    pub(super) fn failure(self, call: &str, code: u32) -> Error {
        let error = self.api().failure(call, code);
        if self.other_context { error } else { self.current.latch(error) }
    }

    #[inline]
    pub fn key(self) -> StreamKey {
        StreamKey::from_handle(self.handle)
    }

    /// Lets other threads queue work on it, unless it is the per-thread stream.
    pub fn for_threads(self) -> impl Fn() -> Result<Stream<'a>> + Sync {
        let (context, Self { handle, other_context, .. }) = (self.current.context(), self);
        move || Ok(Self { current: context.enter()?, handle, other_context })
    }

    pub(super) fn drain_at_thread_exit(self) {
        if self.handle == PER_THREAD {
            thread_exit::drain(self.current.cudarc());
        }
    }

    pub fn synchronize(self, _: &Relaxed) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(self, cuStreamSynchronize(self.handle)) }
    }

    /// After a failure, waits until nothing queued can still touch memory, and says if that worked.
    pub fn drain(self) -> bool {
        let wait = || Relaxed::enter().and_then(|relaxed| self.synchronize(&relaxed));
        (0..3).any(|_| wait().err().is_none_or(|error| error.kind() == ErrorKind::Fault))
    }

    /// # Safety
    ///
    /// Both ranges stay valid, and the host's unchanged, until the copy has run.
    pub unsafe fn upload(self, to: u64, from: *const u8, bytes: usize) -> Result<()> {
        // SAFETY: both ranges outlast the copy.
        unsafe { call!(self, cuMemcpyHtoDAsync_v2(to, from, bytes, self.handle)) }
    }

    /// # Safety
    ///
    /// Both ranges stay valid, and the host's untouched, until the copy has run.
    pub unsafe fn download(self, to: *mut u8, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: both ranges outlast the copy.
        unsafe { call!(self, cuMemcpyDtoHAsync_v2(to, from, bytes, self.handle)) }
    }

    /// # Safety
    ///
    /// Both ranges stay valid until the copy has run, and do not overlap.
    pub unsafe fn copy(self, to: u64, from: u64, bytes: usize) -> Result<()> {
        // SAFETY: both ranges outlast the copy.
        unsafe { call!(self, cuMemcpyDtoDAsync_v2(to, from, bytes, self.handle)) }
    }

    /// # Safety
    ///
    /// The range stays valid until the stream has zeroed it.
    pub unsafe fn zero(self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: it needs what this function does.
        unsafe { self.fill(address, 0, bytes) }
    }

    /// # Safety
    ///
    /// The range stays valid until the stream has filled it.
    pub unsafe fn fill(self, address: u64, value: u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the range outlasts the call's work.
        unsafe { call!(self, cuMemsetD8Async(address, value, bytes, self.handle)) }
    }
}

/// A stream of our own. cudarc does not count it, so it never turns cudarc's tracking on.
pub(crate) struct OwnedStream {
    handle: Handle,
    _release: Release,
}

impl OwnedStream {
    pub fn new(current: Current<'_>) -> Result<Self> {
        Self::with_priority(current, 0)
    }

    /// One with the priority of `other`.
    pub fn like(other: Stream<'_>) -> Result<Self> {
        let mut priority = 0;
        // SAFETY: the stream is alive, and the out-pointer is valid.
        unsafe { call!(other, cuStreamGetPriority(other.handle, &mut priority)) }?;
        Self::with_priority(other.current, priority)
    }

    fn with_priority(current: Current<'_>, priority: i32) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::default();
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuStreamCreateWithPriority(&mut handle, NON_BLOCKING, priority)) }?;
        // SAFETY: every `Stream` made from the handle borrowed its owner.
        let destroy = move |on: Current<'_>| unsafe { call!(on, cuStreamDestroy_v2(handle)) };
        Ok(Self { handle, _release: Release::new(current, destroy) })
    }

    /// `current` is the context that it was made in.
    pub fn get<'a>(&'a self, current: Current<'a>) -> Stream<'a> {
        Stream { current, handle: self.handle, other_context: false }
    }
}

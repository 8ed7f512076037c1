//! How a call finds the sequence that is recording its stream on this thread.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;

use cudarc::driver::CudaStream;

use super::packed::Call;
use crate::Result;
use crate::driver::{ContextId, StreamKey, UserStream};
use crate::memory::{Region, Reuse};

/// Where a call goes unless a scope takes it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Otherwise {
    Stream,
    Guard,
    /// To the stream, between the log's summaries of its buffers.
    Values,
    Capture,
}

/// Where a call has gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Went {
    Stream,
    Capture,
    Graph,
    /// To the stream, for this reason, though a scope is open on it.
    OutsideGraph(&'static str),
}

/// The place in the user's code that has a scope flushed, and the cause.
#[derive(Clone, Copy)]
pub(crate) struct Why(pub &'static Location<'static>, pub &'static str);

impl Why {
    #[track_caller]
    pub fn here(reason: &'static str) -> Self {
        Self(Location::caller(), reason)
    }
}

/// What takes over the work on one stream.
pub(crate) trait Scope {
    /// Records the call, or else flushes so that it can be queued now.
    fn take(&self, call: &mut Call<'_>, on: &UserStream<'_>, otherwise: Otherwise) -> Result<Went>;

    /// Hears that cudarc is about to use a range. Says whether the scope orders that by itself.
    fn lend(&self, region: Region<'_>, writes: bool, why: Why) -> bool;

    /// Queues what is recorded so far.
    fn flush(&self, why: Why) -> Result<()>;

    fn reuse(&self) -> Reuse;
}

/// Lives on the stack of [`within`]. One with no scope hides those around it.
struct Entry<'s> {
    stream: (ContextId, StreamKey),
    scope: Option<&'s dyn Scope>,
    outer: *const Entry<'static>,
}

thread_local!(static INNERMOST: Cell<*const Entry<'static>> = const { Cell::new(ptr::null()) });

/// Whether this thread is in a scope, on any stream.
#[inline(always)]
pub(crate) fn is_any_open() -> bool {
    !INNERMOST.get().is_null()
}

/// Calls `inside` with `scope` in charge of the stream.
#[inline]
pub(crate) fn within<R>(
    on: UserStream<'_>,
    scope: Option<&dyn Scope>,
    inside: impl FnOnce() -> R,
) -> R {
    struct Leave(*const Entry<'static>);
    impl Drop for Leave {
        fn drop(&mut self) {
            INNERMOST.set(self.0);
        }
    }
    let entry = Entry { stream: (on.current.id(), on.key()), scope, outer: INNERMOST.get() };
    let _leave = Leave(entry.outer);
    if scope.is_some() || is_any_open() {
        INNERMOST.set(ptr::from_ref(&entry).cast());
    }
    inside()
}

/// Calls `visit` with this thread's entries, innermost first, until it returns something.
#[inline]
fn find<R>(visit: impl FnMut(&Entry<'_>) -> Option<R>) -> Option<R> {
    // SAFETY: each entry is in a call of `within` that this one is inside of.
    let entry = |at: *const Entry<'static>| unsafe { at.as_ref() };
    std::iter::successors(entry(INNERMOST.get()), |inner| entry(inner.outer)).find_map(visit)
}

/// Calls `visit` with the stream's scope, if it has one.
#[inline]
pub(crate) fn of<R>(on: UserStream<'_>, mut visit: impl FnMut(&dyn Scope) -> R) -> Option<R> {
    find(|it| (it.stream == (on.current.id(), on.key())).then(|| it.scope.map(&mut visit)))?
}

pub(super) fn of_cudarc<R>(on: &CudaStream, visit: impl Fn(&dyn Scope) -> R) -> Option<R> {
    let stream = (ContextId::of(on.context()), StreamKey::of(on));
    find(|it| (it.stream == stream).then(|| it.scope.map(&visit)))?
}

/// Queues what the stream's scope has recorded, if it has one.
pub(crate) fn flush(on: UserStream<'_>, why: Why) -> Result<()> {
    of(on, |scope| scope.flush(why)).unwrap_or(Ok(()))
}

/// Queues what this thread's scopes have recorded, on any stream.
pub(crate) fn flush_all(why: Why) -> Result<()> {
    find(|it| it.scope?.flush(why).err()).map_or(Ok(()), Err)
}

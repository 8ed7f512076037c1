//! How a call finds the sequence that is recording its stream on this thread.

use std::cell::Cell;
use std::ptr;

use super::packed::Call;
use crate::Result;
use crate::driver::{ContextId, StreamKey, UserStream};
use crate::memory::Reuse;

/// What takes over the calls on one stream.
pub(crate) trait Scope {
    /// Records the call, or else flushes so that it can be queued now. Says whether it recorded it.
    fn take(&self, call: &mut Call<'_>, on: UserStream<'_>, is_guarded: bool) -> Result<bool>;

    /// Queues what is recorded so far.
    fn flush(&self) -> Result<()>;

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

/// Calls `visit` with the stream's scope, if it has one.
#[inline]
pub(crate) fn of<R>(on: UserStream<'_>, visit: impl FnOnce(&dyn Scope) -> R) -> Option<R> {
    // SAFETY: each entry is in a call of `within` that this one is inside of.
    let entry = |at: *const Entry<'static>| unsafe { at.as_ref() };
    let mut all = std::iter::successors(entry(INNERMOST.get()), |inner| entry(inner.outer));
    all.find(|it| it.stream == (on.current.id(), on.key()))?.scope.map(visit)
}

/// Queues what the stream's scope has recorded, if it has one.
pub(crate) fn flush(on: UserStream<'_>) -> Result<()> {
    of(on, |scope| scope.flush()).unwrap_or(Ok(()))
}

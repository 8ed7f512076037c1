//! How work on a stream finds the sequence that is recording it on this thread.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::thread::LocalKey;

use crate::driver::{ContextId, StreamKey, UserStream};

type Entry<S> = (ContextId, StreamKey, Option<Arc<S>>);

thread_local!(static ENTRIES: Cell<usize> = const { Cell::new(0) });

/// Whether this thread is in a scope of any kind, on any stream.
#[inline(always)]
pub(crate) fn in_any_scope() -> bool {
    ENTRIES.get() > 0
}

/// The scopes that a thread is in, innermost last. An empty entry hides those before it.
pub(crate) struct Scopes<S: ?Sized>(RefCell<Vec<Entry<S>>>);

impl<S: ?Sized + 'static> Scopes<S> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    #[inline]
    pub fn find(key: &'static LocalKey<Self>, on: UserStream<'_>) -> Option<Arc<S>> {
        if !in_any_scope() {
            return None;
        }
        let is_ours = |entry: &&Entry<S>| (entry.0, entry.1) == (on.current.id(), on.key());
        key.try_with(|scopes| scopes.0.borrow().iter().rfind(is_ours)?.2.clone()).ok()?
    }

    /// Calls `inside` with `scope` in charge of the stream.
    pub fn within<R>(
        key: &'static LocalKey<Self>,
        on: UserStream<'_>,
        scope: Option<Arc<S>>,
        inside: impl FnOnce() -> R,
    ) -> R {
        struct Leave<S: ?Sized + 'static>(&'static LocalKey<Scopes<S>>);
        impl<S: ?Sized> Drop for Leave<S> {
            fn drop(&mut self) {
                ENTRIES.set(ENTRIES.get() - 1);
                let _left = self.0.with(|scopes| scopes.0.borrow_mut().pop());
            }
        }
        // In a thread's last destructors there is no list, and work then goes to the stream.
        let entry = (on.current.id(), on.key(), scope);
        let _leave = key.try_with(|scopes| {
            scopes.0.borrow_mut().push(entry);
            ENTRIES.set(ENTRIES.get() + 1);
            Leave(key)
        });
        inside()
    }
}

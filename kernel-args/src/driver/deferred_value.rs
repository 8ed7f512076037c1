//! Puts off the drop of one of cudarc's values.

use std::ops::Deref;

use super::api::{Api, ContextId};
use super::deferred::{Progress, RELEASES};

/// A cudarc value, whose own `Drop` calls the driver and so is left to [`RELEASES`].
pub(crate) struct Deferred<T: Send + 'static> {
    context: ContextId,
    value: Option<T>,
}

impl<T: Send + 'static> Deferred<T> {
    /// `value` keeps `context` alive.
    pub fn new(context: ContextId, value: T) -> Self {
        Self { context, value: Some(value) }
    }
}

impl<T: Send + 'static> Deref for Deferred<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.as_ref().expect("taken only when dropped")
    }
}

impl<T: Send + 'static> Drop for Deferred<T> {
    fn drop(&mut self) {
        let (context, mut value) = (self.context, self.value.take());
        RELEASES.post(context, move |_, _| {
            // cudarc skips its own bind while an error is parked on the context.
            _ = Api::get().and_then(|api| api.bind(context));
            drop(value.take());
            Progress::Done
        });
    }
}

//! Owners of what has to be released by a driver call, which their drops leave to a queue.

use std::sync::Arc;

use super::context::{Context, Current};
use super::deferred::{Progress, RELEASES, Worker};
use crate::Result;

type Action = Box<dyn FnOnce(Current<'_>) -> Result<()> + Send + Sync>;

/// The driver call that releases a handle, made by a deferred queue after this is dropped. After a
/// fault or a reset of the device it is left out.
pub(super) struct Release {
    pub context: Arc<Context>,
    action: Option<Action>,
    queue: &'static Worker,
}

impl Release {
    pub fn new(
        current: Current<'_>,
        action: impl FnOnce(Current<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            context: current.context().clone(),
            action: Some(Box::new(action)),
            queue: &RELEASES,
        }
    }

    pub fn through(mut self, queue: &'static Worker) -> Self {
        self.queue = queue;
        self
    }

    /// Makes the call at once.
    pub fn now(mut self, current: Current<'_>) -> Result<()> {
        self.action.take().map_or(Ok(()), |action| action(current))
    }

    /// For a handle that the driver has released by itself.
    pub fn cancel(mut self) {
        self.action = None;
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let mut action @ Some(_) = self.action.take() else { return };
        let context = self.context.clone();
        self.queue.post(context.id(), move |_, _| {
            if context.was_reset() {
                return Progress::Done;
            }
            Progress::of(context.enter().map(|current| {
                if let Some(Err(error)) = action.take().map(|action| action(current)) {
                    log::warn!("a dropped CUDA resource could not be released: {error}");
                }
                true
            }))
        });
    }
}

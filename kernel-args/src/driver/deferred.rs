//! Owners of driver resources, which leave the release to the janitor.

use std::ops::Deref;
use std::sync::Arc;

use super::Device;
use super::janitor::{Owner, Progress, RELEASES};
use crate::Result;

/// A cudarc value, whose own `Drop` calls the driver and so is left to the janitor.
pub(crate) struct Deferred<T: Send + 'static> {
    owner: Owner,
    value: Option<T>,
}

impl<T: Send + 'static> Deferred<T> {
    pub fn new(owner: Owner, value: T) -> Self {
        Self { owner, value: Some(value) }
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
        let (owner, mut value) = (self.owner, self.value.take());
        RELEASES.post(owner, move |_| {
            // cudarc skips its own bind while an error is parked on the context.
            _ = owner.bind();
            drop(value.take());
            Progress::Done
        });
    }
}

type Action = Box<dyn FnOnce(&Device) -> Result<()> + Send + Sync>;

/// The driver call that releases a handle, made by the janitor after this is dropped. After a fault
/// it is left out.
pub(super) struct Release {
    pub device: Arc<Device>,
    action: Option<Action>,
}

impl Release {
    pub fn new(
        device: &Arc<Device>,
        action: impl FnOnce(&Device) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { device: device.clone(), action: Some(Box::new(action)) }
    }

    /// The handle was released some other way.
    pub fn cancel(&mut self) {
        self.action = None;
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let (device, mut action @ Some(_)) = (self.device.clone(), self.action.take()) else {
            return;
        };
        RELEASES.post(device.owner(), move |_| {
            Progress::of(device.enter().map(|()| {
                if let Some(Err(error)) = action.take().map(|action| action(&device)) {
                    log::warn!("a dropped CUDA resource could not be released: {error}");
                }
                true
            }))
        });
    }
}

//! The texture objects over an allocation. They last as long as it does, so whatever keeps the
//! memory for a kernel or a graph keeps them too.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::driver::{Context, DriverTexture, Relaxed, TextureDescriptor, lock};

#[derive(Default)]
pub(crate) struct Textures {
    /// Few allocations have any, and this spares the others the lock.
    any: AtomicBool,
    objects: Mutex<HashMap<TextureDescriptor, DriverTexture>>,
}

impl Textures {
    /// The handle of the object for `descriptor`. The first call makes it.
    pub fn get(
        &self,
        context: &Arc<Context>,
        descriptor: TextureDescriptor,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<u64> {
        if let Some(known) = lock(&self.objects).get(&descriptor) {
            return Ok(known.handle);
        }
        check()?;
        let new = DriverTexture::new(context.enter()?, &Relaxed::enter()?, &descriptor)?;
        self.any.store(true, Ordering::Relaxed);
        Ok(lock(&self.objects).entry(descriptor).or_insert(new).handle)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        !self.any.load(Ordering::Relaxed)
    }

    pub(super) fn clear(&self) {
        self.any.store(false, Ordering::Relaxed);
        lock(&self.objects).clear();
    }
}

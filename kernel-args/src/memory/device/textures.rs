//! The texture objects over an allocation. They last as long as it does, so whatever keeps the
//! memory for a kernel or a graph keeps them too.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use super::block::Placed;
use super::pool::Pool;
use crate::Result;
use crate::driver::deferred::{Progress, RELEASES};
use crate::driver::{Context, DriverTexture, Relaxed, TextureDescriptor, lock};

type Objects = Mutex<HashMap<TextureDescriptor, DriverTexture>>;

/// Boxed, since few allocations have any.
#[derive(Default)]
pub(crate) struct Textures(OnceLock<Box<Objects>>);

impl Textures {
    /// The handle of the object for `descriptor`. The first call makes it.
    pub fn get(
        &self,
        context: &Arc<Context>,
        descriptor: TextureDescriptor,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<u64> {
        let objects = self.0.get_or_init(Box::default);
        if let Some(known) = lock(objects).get(&descriptor) {
            return Ok(known.handle);
        }
        check()?;
        let new = DriverTexture::new(context.enter()?, &Relaxed::enter()?, &descriptor)?;
        Ok(lock(objects).entry(descriptor).or_insert(new).handle)
    }

    /// Keeps a dropped block from the pool until its uses have finished and its textures can go.
    /// Returns a block that has none.
    #[inline]
    pub(super) fn hold(&mut self, pool: &Arc<Pool>, placed: Placed) -> Option<Placed> {
        let Some(objects) = self.0.take() else { return Some(placed) };
        placed.block.tracker.close();
        let (pool, mut held) = (pool.clone(), Some((placed, objects)));
        RELEASES.post(pool.context.id(), move |relaxed, _| {
            let progress = match (pool.context.enter(), &held) {
                (Ok(current), Some((placed, _))) => {
                    placed.block.tracker.progress(current, relaxed, &mut Vec::new())
                }
                (entered, _) => Progress::of(entered.map(|_| true)),
            };
            if let Some((placed, _objects)) = held.take_if(|_| progress == Progress::Done) {
                pool.put(placed);
            }
            progress
        });
        None
    }
}

//! Keeps a thread from hanging as it ends.
//!
//! Driver 580 spins for ever in the exit of a thread whose per-thread stream still has work, if
//! that stream has waited for one that used a memory pool. So a thread whose stream we made wait,
//! or allocate, first waits for that stream. Rust's thread-local destructors run before the
//! driver's.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use cudarc::driver::CudaContext;

use super::api::{Api, call};
use super::janitor::{self, Owner};
use super::stream::PER_THREAD;
use super::{Deferred, Relaxed, Stream};

struct Contexts(Vec<Weak<CudaContext>>);

thread_local!(static USED: RefCell<Contexts> = const { RefCell::new(Contexts(Vec::new())) });

impl Stream<'_> {
    pub(super) fn drain_at_thread_exit(self) {
        if self.handle == PER_THREAD {
            let context = Arc::downgrade(self.device.context());
            _ = USED.try_with(|used| {
                let Contexts(all) = &mut *used.borrow_mut();
                all.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&context));
                all.push(context);
            });
        }
    }
}

impl Drop for Contexts {
    fn drop(&mut self) {
        for context in self.0.iter().filter_map(Weak::upgrade) {
            let owner = Owner::of(&context);
            let _alive = Deferred::new(owner, context);
            if !janitor::exiting()
                && let (Ok(api), Ok(()), Ok(_relaxed)) =
                    (Api::get(), owner.bind(), Relaxed::enter())
            {
                // SAFETY: the context is alive and current, and the handle names this thread's
                // stream.
                _ = unsafe { call!(api, cuStreamSynchronize(PER_THREAD)) };
            }
        }
    }
}

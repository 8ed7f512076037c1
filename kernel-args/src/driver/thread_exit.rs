//! Keeps a thread from hanging as it ends.
//!
//! Driver 580 spins for ever in the exit of a thread whose per-thread stream still has work, if
//! that stream has waited for one that used a memory pool. So a thread whose stream we made wait,
//! or allocate, first waits for that stream. Rust's thread-local destructors run before the
//! driver's.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use cudarc::driver::CudaContext;

use super::api::{Api, ContextId, call};
use super::deferred_value::Deferred;
use super::process_exit::exiting;
use super::relaxed::Relaxed;
use super::sys::Handle;

/// `CU_STREAM_PER_THREAD`.
pub(super) const PER_THREAD: Handle = Handle(2);

struct Contexts(Vec<Weak<CudaContext>>);

thread_local!(static USED: RefCell<Contexts> = const { RefCell::new(Contexts(Vec::new())) });

/// Has this thread wait for its per-thread stream of `context` as it ends.
pub(super) fn drain(context: &Arc<CudaContext>) {
    let context = Arc::downgrade(context);
    _ = USED.try_with(|used| {
        let Contexts(all) = &mut *used.borrow_mut();
        all.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&context));
        all.push(context);
    });
}

impl Drop for Contexts {
    fn drop(&mut self) {
        for context in self.0.iter().filter_map(Weak::upgrade) {
            let id = ContextId::of(&context);
            let _alive = Deferred::new(id, context);
            if !exiting()
                && let Ok(api) = Api::get()
                && let (Ok(()), Ok(_relaxed)) = (api.bind(id), Relaxed::enter())
            {
                // SAFETY: the context is alive and current, and the handle names this thread's
                // stream.
                _ = unsafe { call!(api, cuStreamSynchronize(PER_THREAD)) };
            }
        }
    }
}

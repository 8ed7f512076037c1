//! Stops the background threads as the process exits.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static EXITING: AtomicBool = AtomicBool::new(false);
static WAIT: OnceLock<fn()> = OnceLock::new();

pub(super) fn exiting() -> bool {
    EXITING.load(Ordering::SeqCst)
}

pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: this is the C standard library's declaration, and any function may be registered.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    _ = atexit(handler);
}

/// Keeps the threads out of a driver that is shutting down. Exit handlers run last first, and the
/// driver has registered its own by now.
pub(super) fn stop_at_exit(wait_for_threads: fn()) {
    extern "C" fn stop() {
        EXITING.store(true, Ordering::SeqCst);
        WAIT.get().inspect(|wait| wait());
    }
    if WAIT.set(wait_for_threads).is_ok() {
        at_exit(stop);
    }
}

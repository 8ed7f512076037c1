//! Stops the background threads as the process exits.

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::deferred::{FIRST_PAUSE, RELEASES, WAKE_UPS};

static EXITING: AtomicBool = AtomicBool::new(false);

pub(super) fn exiting() -> bool {
    EXITING.load(Ordering::SeqCst)
}

/// Keeps the threads out of a driver that is shutting down. Exit handlers run last first, and the
/// driver has registered its own by now.
pub(super) fn stop_at_exit() {
    // SAFETY: this is the C standard library's declaration, and any function may be registered.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn stop() {
        EXITING.store(true, Ordering::SeqCst);
        // A free that waits for an endless kernel must not keep the process from ending.
        let deadline = Instant::now() + Duration::from_secs(2);
        while (RELEASES.is_running() || WAKE_UPS.is_running()) && Instant::now() < deadline {
            thread::sleep(FIRST_PAUSE);
        }
    }
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| _ = atexit(stop));
}

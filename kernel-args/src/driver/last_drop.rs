//! Keeps the background threads out of a context that the program has finished with.
//!
//! Once its last value of ours is dropped, a program may reset the device. So that drop waits until
//! all that was dropped is released.

use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::Duration;

use super::api::ContextId;
use super::deferred::RELEASES;
use super::lock::lock;
use super::process_exit::exiting;

/// The drop may be in a host callback that the releases are waiting for.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static LIVE: Mutex<Vec<Weak<LastDrop>>> = Mutex::new(Vec::new());

/// One for each context. It is the last field of its holders, and they are the last of theirs.
pub(crate) struct LastDrop(ContextId);

impl LastDrop {
    pub fn of(context: ContextId) -> Arc<Self> {
        let mut live = lock(&LIVE);
        live.retain(|it| it.strong_count() > 0);
        let all = Vec::from_iter(live.iter().filter_map(Weak::upgrade));
        let found = all.iter().find(|it| it.0 == context).cloned();
        found.unwrap_or_else(|| {
            let new = Arc::new(Self(context));
            live.push(Arc::downgrade(&new));
            new
        })
    }
}

impl Drop for LastDrop {
    fn drop(&mut self) {
        let (context, (signal, released)) = (self.0, mpsc::channel::<()>());
        let release = move || {
            RELEASES.flush(Some(context));
            drop(signal);
        };
        if !exiting()
            && thread::Builder::new().name("kernel-args-free".into()).spawn(release).is_ok()
        {
            _ = released.recv_timeout(LONGEST_WAIT);
        }
    }
}

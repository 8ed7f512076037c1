//! The launch log.
//!
//! A call that the log selects gets a line as soon as its route is known, and so before it can hang
//! or fault. If the log shows [`values`], the call then runs by itself, between two summaries of its
//! buffers. The invariant: the log changes when work runs, and never what it computes.

mod describe;
mod values;

pub(crate) use describe::Described;

use super::packed::Call;
use super::scope::Went;
use crate::Result;
use crate::check::guard;
use crate::driver::{StreamKey, UserStream};
use crate::memory::{LaunchLog, say};

fn write(message: &str) {
    say("kernel_args::launch", log::Level::Info, message);
}

impl<'c> Call<'c> {
    /// The log, if that selects this call.
    pub(super) fn log(&self) -> Option<&'c LaunchLog> {
        self.memory.log.as_deref().filter(|log| self.is_launch() && log.selects(self.name()))
    }
}

#[cold]
pub(super) fn line(call: &Call<'_>, on: UserStream<'_>, went: Went) {
    if call.log().is_none() {
        return;
    }
    let stream = match on.key() {
        StreamKey::LEGACY => "the default stream".into(),
        key if key.is_per_thread() => "the per-thread stream".into(),
        StreamKey(handle) => format!("stream {handle:#x}"),
    };
    let went = match went {
        Went::Stream => "in no graph".into(),
        Went::Capture => "in a capture".into(),
        Went::Graph => "in a graph".into(),
        Went::OutsideGraph(reason) => format!("outside the graph: {reason}"),
    };
    let (described, caller) = (Described::new(call), call.caller);
    let (subject, arguments) = (call.subject(), described.arguments());
    let geometry = described.geometry().map(|it| format!(" [{it}]")).unwrap_or_default();
    write(&format!("{caller}: {subject}{geometry} ({arguments}) on {stream}, {went}"));
}

/// Runs a launch under the guard and between the log's summaries, as far as each is on.
/// `addresses` are those of its pointers.
///
/// # Safety
///
/// As for [`Call::launch`], and the stream is not capturing.
#[cold]
#[inline(never)]
pub(super) unsafe fn launch(
    call: &mut Call<'_>,
    addresses: &[u64],
    on: UserStream<'_>,
) -> Result<()> {
    // SAFETY: both need what this function does.
    let run = |call: &mut Call<'_>| unsafe {
        match &call.memory.guard {
            Some(guard) => guard::launch(guard, call, addresses, *on),
            None => call.launch(*on),
        }
    };
    match call.log().and_then(|log| Some((log, log.reducer.as_ref()?))) {
        // SAFETY: it needs what this function does.
        Some(log) => unsafe { values::around(log, call, addresses, on, run) },
        None => run(call),
    }
}

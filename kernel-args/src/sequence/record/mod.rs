//! Turns calls into steps, and keeps their memory until they are queued.

mod calls;
mod part;
mod recorder;
mod state;

pub(super) use recorder::Recorder;

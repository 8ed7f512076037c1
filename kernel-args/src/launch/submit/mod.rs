//! Sends a call to a stream, capturing or not.

mod capture;
mod fast;
mod queue;
mod stream;

pub use queue::Queue;

pub(crate) use queue::Submit;
pub(crate) use stream::{
    LAUNCH_SCOPES, LaunchScope, by_itself, to_entered, to_stream, to_stream_async,
};

//! Queues a call on a stream, capturing or not.

mod capture;
mod fast;
mod host;
mod resolved;
mod stream;

pub(super) use capture::to_capture;
pub(super) use fast::at_once;
pub(crate) use host::Outputs;
pub(super) use stream::to_stream;

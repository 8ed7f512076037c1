//! Who must wait for whom.
//!
//! A *use* is work on a stream that reads or writes an allocation. Two uses *conflict* if one of
//! them writes. A [`Tracker`] lists the streams that have used one allocation, each as a
//! `StreamRef` that keeps the stream alive. Uses on streams that cannot be kept alive end with an
//! event instead, in [`StreamEvents`]. The invariant: before a use is queued, its stream has been
//! made to wait for every earlier use that conflicts with it, and memory is freed only behind all
//! its uses. An allocation that only one stream has used needs no event for that.

#![forbid(unsafe_code)]

mod stream_events;
mod stream_ref;
mod tracker;
mod uses;

pub(super) use stream_events::StreamEvents;
pub(super) use tracker::{LastUses, Tracker};
pub(crate) use uses::Access;

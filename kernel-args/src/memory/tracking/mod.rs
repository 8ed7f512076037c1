//! Who must wait for whom.
//!
//! A *use* is work on a stream that reads or writes a range of an allocation. Two uses *conflict*
//! if their ranges overlap and one of them writes. Each use gets a *stamp* from a clock that ticks
//! whenever an event is recorded. A stream's [`Timeline`] keeps its recent events with their ticks,
//! so the first event at or after a stamp is the earliest point known to follow that use. A
//! [`Tracker`] holds the stamps of one allocation. Work that cudarc queues gets no stamp, as we do
//! not see when that happens: it ends with an event of its own, in [`StreamEvents`]. Work that a
//! sequence has recorded and not queued leaves a *mark*, and a use that conflicts has it queued.
//!
//! The invariant: before a use is queued, its stream waits for every earlier use that conflicts
//! with it, and memory is freed or handed on only behind all its uses. While a program keeps to one
//! stream, that takes no event.

#![forbid(unsafe_code)]

mod readers;
mod stream_events;
mod timeline;
mod tracker;
mod uses;
mod waiter;

pub(super) use stream_events::StreamEvents;
pub(crate) use timeline::{Timeline, Timelines, now};
pub(crate) use tracker::{Flush, Tracker};
pub(crate) use uses::Access;
pub(crate) use waiter::Waiter;

//! Copies between ordinary host memory and the device.
//!
//! The GPU copies only pinned memory without blocking, so host data is *staged*: it passes through
//! pinned *chunks* of one size, of which a runtime has a limited number. A large transfer is cut
//! into *pieces* that several threads copy at once. Small ones share an *arena*, which is one
//! chunk that belongs to one stream. The invariant: a chunk has one holder at a time, and gets
//! another only after its copies have run; no copy touches the caller's memory after the call;
//! and a stream waits for a chunk only if one of its own is on the way back.

mod arena;
mod copy;
mod nontemporal;
mod route;
mod staging;
mod threads;

pub(crate) use arena::{ARENA_BYTES, Arena, Arenas, SMALL_BYTES};
pub(crate) use copy::{Span, Transfers, copy_directly};
pub(crate) use route::Way;
pub(crate) use staging::Staging;

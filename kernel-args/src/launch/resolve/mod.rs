//! Gives each pointer of a call its address, and lists what the launch reads, writes and copies.
//!
//! [`Needs`] says how much memory the call needs. A stream, a capture or a sequence provides that
//! in its own way, and gets a [`Resolved`] call for it.

mod host;
mod needs;
mod resolved;
mod slice_uses;

pub(crate) use host::Outputs;
pub(crate) use needs::{InArena, LARGEST_CACHED, Needs};
pub(crate) use resolved::Resolved;
pub(crate) use slice_uses::SliceUses;

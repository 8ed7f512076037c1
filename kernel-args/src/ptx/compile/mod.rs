//! Turns a body into a *program*: the few integer *steps* that decide which addresses it accesses.
//!
//! `lower` makes steps of all instructions, `control` finds the blocks and where branches join, and
//! `slice` keeps what the addresses depend on. Whatever is not modelled assigns an unknown value.

mod arithmetic;
mod control;
mod known;
mod lower;
mod memory;
mod program;
mod slice;

pub(crate) use program::Program;
#[cfg(feature = "runtime")]
pub(super) use program::{Input, Op, Relation, STOP, Seed, Site, Step};

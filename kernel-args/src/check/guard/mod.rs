//! Guard mode, which runs each kernel on copies of its arguments and looks at what it did to them.
//!
//! Arguments whose ranges overlap form a *group*, which moves as one into a mapping of its own. The
//! rest of that mapping is the group's *margins*, which are filled with a *poison* byte. A stray
//! write changes the poison, and harms nothing. A group that is only read has no margin behind it
//! but an unmapped page, so that a stray read faults. The invariant: the user's memory changes only
//! inside the arguments that are written, and only after a launch in which nothing was found.

mod coverage;
mod groups;
mod report;
mod run;
mod unwritten;

pub(crate) use report::own_fault;
pub(crate) use run::{launch, warn_of_capture};

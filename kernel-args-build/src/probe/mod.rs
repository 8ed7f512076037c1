//! Learns the names and types of every kernel's parameters from nvcc, for one architecture.
//!
//! A debug build of the source gives most of them. It lacks alignments, namespaces, some unused
//! parameters and structs that are only pointed to. So the source is compiled again with a
//! question about each of those, until the answers raise no new question.

mod answers;
mod dwarf;
mod listing;
mod ptx;
mod questions;
mod report;
mod rounds;
mod types;

pub(crate) use report::Report;
pub(crate) use rounds::run;
pub(crate) use types::Reader;

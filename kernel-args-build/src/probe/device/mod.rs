//! Learns the names and types of every kernel's parameters from nvcc, for one architecture.
//!
//! The real build *lists* the kernels. A debug build of the same preprocessed source describes
//! their types, but leaves out alignments, namespaces and structs that are only pointed to. So it
//! carries a *question* about each struct and enum: a template whose instance, the *answer*, shows
//! those too. The questions are *forecast* from the real build, so that one debug build usually
//! does. If its answers raise new questions, there is another *round*.

mod answers;
mod forecast;
mod listing;
mod lowered;
mod params;
mod ptx;
mod questions;
mod report;
mod rounds;
mod shorten;
mod walk;

pub(crate) use listing::RealBuild;
pub(crate) use report::{Probe, Report};
pub(crate) use rounds::run;

//! Asks the compilers what an image does not tell: the names and the types in a source.

mod device;
mod dwarf;
mod host;
mod merge;

pub(crate) use device::{Probe, RealBuild, Report, run};
pub(crate) use host::{Exports, add_launchers};
pub(crate) use merge::from_source;

//! Asks nvcc what an image does not tell: the names and the types in a source.

mod device;
mod merge;

pub(crate) use device::{Probe, RealBuild, Report, run};
pub(crate) use merge::from_source;

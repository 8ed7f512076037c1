//! Learns a source's launchers from the object that the host's compiler has made of it.
//!
//! A *launcher* is any function that the object exports under a C name, but for the stand-ins that
//! nvcc leaves for kernels and device functions. The object's own debug information has their
//! types, so these are the ones that the linked code was compiled with.

mod exports;
mod facts;
mod merge;
mod sections;
mod spelling;

pub(crate) use exports::Exports;
pub(crate) use merge::add_launchers;

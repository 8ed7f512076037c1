//! Refuses a launch that must make a bad access, as the kernel's PTX shows.
//!
//! A *shape* is what a kernel's addresses depend on: the geometry, some scalars, and the bytes of
//! host tables. Its *footprint* comes from a dry run, and is cached. A *finding* is an access of the
//! footprint that does not suit the launch's arguments. The invariant: a launch with a finding
//! really makes that access. One without is not thereby sound.

mod cache;
mod finding;
mod launch;
mod watch;

pub(crate) use finding::Launched;
pub(crate) use launch::check;
pub(crate) use watch::Watch;

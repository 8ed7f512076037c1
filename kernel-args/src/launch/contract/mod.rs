//! Checks a launch against its struct's contract, and launches safely on a complete one.
//!
//! The guide's `contracts.md` has the argument for soundness. It goes through all that
//! `Kernel::launch` needs, and says for each item whether it is enforced here, refused here, or
//! promised at `trust`.

mod breach;
mod checks;
mod geometry;
mod memory;
mod safe_kernel;
mod slices;

pub use safe_kernel::SafeKernel;

pub(super) use checks::{Setting, check};
pub(super) use geometry::Launched;

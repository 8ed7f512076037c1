//! Checks a launch against its struct's contract, and launches safely on a complete one.
//!
//! `kernel-args/guide/contracts.md` has the argument for soundness: it goes through all that `Kernel::launch`
//! needs, and says for each item whether it is enforced here, refused here, or promised at `trust`.

mod breach;
mod checks;
mod geometry;
mod memory;
mod safe_kernel;

pub use safe_kernel::SafeKernel;

pub(super) use checks::{Setting, check};
pub(super) use geometry::Launched;

//! Checks a launch against its struct's contract.
//!
//! The guide's `contracts.md` has the argument for soundness. It goes through all that
//! `Kernel::launch` needs, and says for each item whether it is enforced here, refused here, or
//! promised at `trust`.

mod breach;
mod checks;
mod geometry;
mod lengths;
mod memory;

pub(crate) use checks::check;
pub(crate) use geometry::{Launched, launch_of};
pub(crate) use lengths::lengths;

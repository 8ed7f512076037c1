//! Turns library calls into steps, by capturing them.
//!
//! A *site* is one closure at one place. Its *standing* is what its captures have shown: that it
//! can join a graph, or why it cannot. The invariant: no lock of ours is held while a closure runs,
//! and a capture lives until the last graph launch with one of its nodes has ended.

mod attempt;
mod kept;
mod sites;

pub(super) use attempt::{Attempt, Capturer, Lent};
pub(super) use sites::{Sites, Standing};

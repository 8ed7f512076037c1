//! Ordinary launches, replayed as CUDA graphs.
//!
//! A *run* is one call of the user's closure. In it, [`record`] turns each launch, copy and memset
//! into a *step*, and [`capture`] does so for each node of a library call. The steps since the last
//! flush are a *part*, of which [`graph`] makes one graph.
//!
//! The invariant: a call becomes a step only if every way to its memory leads through us. The step
//! has waited for the earlier uses of its buffers, and it leaves a mark on them, by which any
//! conflicting use flushes the part first. So no one can tell that the step was queued late.

mod capture;
mod graph;
mod handle;
mod picture;
mod record;
mod run;
mod stats;

pub use handle::Sequence;
pub use run::Run;
pub use stats::{Cut, SequenceStats};

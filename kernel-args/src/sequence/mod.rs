//! Ordinary launches, replayed as CUDA graphs.
//!
//! A *run* is one call of the user's closure. Each launch, library call, copy or memset in it is
//! recorded as a *step*. The steps since the last flush are a *part*, which becomes one graph. Its
//! *shape* is all that a graph cannot change once it is built: the kinds of its nodes, their
//! kernels and their edges. A part whose shape is cached only updates the nodes that differ.
//!
//! The invariant of a scope: a step has waited for the earlier uses of its buffers when it is
//! recorded, and it leaves a mark on them, by which any conflicting use flushes the part first. So
//! no one can tell that the step was queued late.

mod capture;
mod graph;
mod handle;
mod record;
mod run;
mod stats;

pub use handle::Sequence;
pub use run::Run;
pub use stats::SequenceStats;

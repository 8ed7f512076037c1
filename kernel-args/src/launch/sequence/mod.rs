//! Ordinary typed launches, replayed as one CUDA graph.

mod batch;
mod graphs;
mod handle;
mod run;

pub use handle::{Sequence, SequenceStats};
pub use run::Run;

//! Ordinary typed launches, replayed as one CUDA graph.

mod graph_cache;
mod handle;
mod recording;
mod run;
mod stats;

pub use handle::Sequence;
pub use run::Run;
pub use stats::SequenceStats;

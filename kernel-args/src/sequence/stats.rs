//! The counts of a sequence.

/// What a [`Sequence`](crate::Sequence) has done since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SequenceStats {
    /// Graphs built, for a list of kernels that was not among the cached ones.
    pub graphs_built: u64,
    /// Graphs launched.
    pub graphs_launched: u64,
    /// Kernel nodes whose arguments or geometry were updated.
    pub nodes_updated: u64,
    /// Launches that could not join a graph. [`Run`](crate::Run) says which those are.
    pub direct_launches: u64,
}

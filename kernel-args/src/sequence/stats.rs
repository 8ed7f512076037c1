//! The counts of a sequence.

/// What a [`Sequence`](crate::Sequence) has done since it was made.
///
/// Look here if a loop has not become faster. One that replays well builds few graphs, and makes no
/// direct launches.
///
/// ```no_run
/// # fn f(sequence: &kernel_args::Sequence) {
/// let stats = sequence.stats();
/// assert_eq!(stats.direct_launches, 0, "a launch could not join the graph");
/// println!("{} graphs served {} launches", stats.graphs_built, stats.graphs_launched);
/// # }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SequenceStats {
    /// Graphs built, for a list of kernels that was not among the cached ones.
    pub graphs_built: u64,
    /// Graphs launched.
    pub graphs_launched: u64,
    /// Nodes whose arguments or geometry were updated.
    pub nodes_updated: u64,
    /// Launches that could not join a graph. [`Run`](crate::Run) says which those are.
    pub direct_launches: u64,
    /// Steps that could have joined a graph, and were queued one by one because their list had not
    /// repeated yet.
    pub plain_launches: u64,
    /// Library calls that were captured, since their arguments were new.
    pub library_captures: u64,
    /// Library calls that could not join a graph, and ran in order by themselves.
    pub direct_library_calls: u64,
    /// Why the last of those could not. A warning in the log says it too, once for each call site.
    pub direct_library_reason: Option<&'static str>,
}

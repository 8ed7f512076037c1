//! The counts of a sequence.

use std::fmt;
use std::panic::Location;

/// What a [`Sequence`](crate::Sequence) has done since it was made.
///
/// Look here if a loop has not become faster. One that replays well builds few graphs, and makes no
/// direct launches. [`Sequence::cuts`](crate::Sequence::cuts) names the places that make them.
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
    /// Graphs built, for a list of kernels that was not among the cached ones, or whose updates the
    /// GPU takes over.
    pub graphs_built: u64,
    /// Graphs launched.
    pub graphs_launched: u64,
    /// Nodes whose arguments or geometry were updated.
    pub nodes_updated: u64,
    /// Launches that could not join a graph.
    pub direct_launches: u64,
    /// Steps that were queued one by one because their list had not repeated yet. While short lists
    /// keep changing, most runs are not recorded, and all their launches count here.
    pub plain_launches: u64,
    /// Library calls that were captured: each plain one, and a cached one with new arguments. The
    /// first call from each place is not captured, and counts neither here nor as direct.
    pub library_captures: u64,
    /// Library calls that could not join a graph, and ran in order by themselves.
    pub direct_library_calls: u64,
    /// Why the last of those could not. A warning in the log says it too, once for each call site.
    pub direct_library_reason: Option<&'static str>,
}

/// A place in the program that has cut runs into several graphs, from
/// [`Sequence::cuts`](crate::Sequence::cuts).
///
/// ```no_run
/// # fn f(sequence: &kernel_args::Sequence) {
/// for cut in sequence.cuts() {
///     println!("{cut}"); // src/model.rs:80:17, 128 times: it has a host output
/// }
/// # }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Cut {
    /// The call that could not wait for the graph. For a use of a buffer on another stream or
    /// thread, it is the call of [`scope`](crate::Sequence::scope).
    pub location: &'static Location<'static>,
    /// Why it could not.
    pub reason: &'static str,
    /// How often that has happened.
    pub count: u64,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { location, reason, count } = self;
        write!(f, "{location}, {count} time{}: {reason}", if *count == 1 { "" } else { "s" })
    }
}

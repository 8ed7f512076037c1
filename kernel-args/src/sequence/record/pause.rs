//! When a sequence leaves its launches unrecorded. This is plain bookkeeping.
//!
//! Recording a run costs a quarter of a launch, whatever its length. Short lists that keep changing
//! never earn that back, so only some of their runs are recorded, to see if they have settled.

use crate::sequence::stats::SequenceStats;

/// So many runs are recorded before each decision.
const WATCHED: u64 = 32;
const PAUSED: u64 = 3 * WATCHED;
/// The most launches that a run has on average, if it counts as short.
const SHORT: u64 = 4;

#[derive(Default)]
pub(super) struct Pause {
    /// The run with which the watch begins.
    ends: u64,
    /// The counts before the watch, or in a pause before the last run.
    before: SequenceStats,
}

impl Pause {
    /// Call this before each run. Says whether that is in a pause.
    #[inline]
    pub fn covers(&mut self, run: u64, stats: &SequenceStats) -> bool {
        let plain = stats.plain_launches - self.before.plain_launches;
        if run < self.ends && plain > 2 * SHORT {
            self.ends = run;
        } else if run == self.ends + WATCHED {
            let graphs = stats.graphs_launched - self.before.graphs_launched;
            let is_wasted =
                graphs < WATCHED / 4 && (WATCHED / 2..=SHORT * WATCHED).contains(&plain);
            self.ends = if is_wasted { run + PAUSED } else { run };
        }
        if run <= self.ends {
            self.before = *stats;
        }
        run < self.ends
    }
}

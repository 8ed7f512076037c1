//! Finds out whether a parallel sequence is faster as a chain.
//!
//! A graph with branches costs the host more, so it loses where the GPU waits for the host. A
//! *trial* times a few runs of each form on the GPU, from the start of the closure to the end of
//! the last step, and the sequence keeps the faster form until the next trial.

use crate::Result;
use crate::driver::{Relaxed, Stream, Timestamp};

/// The first trial begins with this run, and each later one when the count has grown so much.
const FIRST: u64 = 4;
const SPACING: u64 = 32;
/// Each form gets this many runs, of which the first find their addresses and build their graphs.
const RUNS: u64 = 6;
const UNTIMED: u64 = 3;

pub(crate) struct Trial {
    /// The run with which the next trial begins, or this one has.
    begins: u64,
    prefers_chain: bool,
    start: Option<Timestamp>,
    /// Whether each timed run was a chain, and its start and end.
    spans: Vec<(bool, [Timestamp; 2])>,
}

impl Trial {
    pub fn new() -> Self {
        Self { begins: FIRST, prefers_chain: false, start: None, spans: Vec::new() }
    }

    /// The form in use comes first, so that the trial changes it twice at most.
    fn is_chain(&self, run: u64) -> bool {
        self.prefers_chain != (self.begins + RUNS..self.begins + 2 * RUNS).contains(&run)
    }

    /// Says whether the run is to be a chain.
    pub fn begin_run(&mut self, run: u64, on: Stream<'_>) -> Result<bool> {
        self.start = None;
        match run.checked_sub(self.begins) {
            Some(at) if at >= 2 * RUNS => self.decide()?,
            Some(at) if at % RUNS >= UNTIMED => self.start = Some(Timestamp::record(on)?),
            _ => {}
        }
        Ok(self.is_chain(run))
    }

    pub fn end_run(&mut self, run: u64, on: Stream<'_>) -> Result<()> {
        let Some(start) = self.start.take() else { return Ok(()) };
        self.spans.push((self.is_chain(run), [start, Timestamp::record(on)?]));
        Ok(())
    }

    /// Ends the trial, unless the GPU is still behind.
    #[cold]
    fn decide(&mut self) -> Result<()> {
        let (relaxed, mut best) = (Relaxed::enter()?, [f32::INFINITY; 2]);
        for (is_chain, [start, end]) in self.spans.iter().rev() {
            let Some(time) = end.since(start, &relaxed)? else { return Ok(()) };
            best[usize::from(*is_chain)] = time.min(best[usize::from(*is_chain)]);
        }
        (self.prefers_chain, self.begins) = (best[1] < best[0], self.begins * SPACING);
        self.spans.clear();
        Ok(())
    }
}

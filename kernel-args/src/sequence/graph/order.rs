//! The edges of a parallel sequence's parts. They mostly stay the same from run to run, so they are
//! found again only when the pattern of accesses has changed.

use super::edges::{Edges, Touch};
use crate::memory::Access;

/// Which steps each step follows.
#[derive(Default)]
pub(crate) struct Follows {
    /// For each step, where its list ends.
    pub ends: Vec<usize>,
    pub steps: Vec<usize>,
}

impl Follows {
    pub fn of(&self, step: usize) -> &[usize] {
        &self.steps[step.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[step]]
    }
}

#[derive(Default)]
struct Known {
    /// The accesses, by step, that can cause an edge. Ranges count from the first byte touched.
    pattern: Vec<(usize, Touch)>,
    follows: Follows,
}

#[derive(Default)]
pub(crate) struct Order {
    /// Those of the part that is being recorded, by step.
    pub touches: Vec<(usize, Touch)>,
    /// For each part of the last run, and of this one so far.
    parts: Vec<Known>,
    next_part: usize,
    edges: Edges,
}

impl Order {
    /// Ends a part of `count` steps. `all` gives the union of an allocation's accesses.
    pub fn finish(&mut self, count: usize, all: impl Fn(usize) -> Access) -> &Follows {
        self.touches.retain_mut(|(_, (allocation, access))| {
            let Access { start, writes, .. } = all(*allocation);
            (access.start, access.end) = (access.start - start, access.end - start);
            writes
        });
        if self.next_part == self.parts.len() {
            self.parts.push(Known::default());
        }
        let Known { pattern, follows } = &mut self.parts[self.next_part];
        self.next_part += 1;
        if *pattern != self.touches || follows.ends.len() != count {
            pattern.clone_from(&self.touches);
            follows.ends.clear();
            follows.steps.clear();
            self.edges.clear();
            let mut rest = &pattern[..];
            for step in 0..count {
                let own = rest.split_off(..rest.iter().take_while(|(by, _)| *by == step).count());
                follows
                    .steps
                    .extend(self.edges.add(own.into_iter().flatten().map(|(_, touch)| *touch)));
                follows.ends.push(follows.steps.len());
            }
        }
        follows
    }

    pub fn end_run(&mut self) {
        self.parts.truncate(std::mem::take(&mut self.next_part));
    }
}

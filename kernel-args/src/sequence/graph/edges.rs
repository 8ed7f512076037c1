//! Finds the earlier steps that a step must follow, from the memory that each touches. This is
//! plain bookkeeping.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::memory::Access;

/// The most reads, and the most writes, that are remembered of one allocation. The step that adds
/// another follows the oldest, and stands in for it.
const MOST_ACCESSES: usize = 128;
/// The driver feeds the GPU through eight queues. Each further branch makes a graph slower to
/// launch.
const MOST_BRANCHES: usize = 8;

/// An access, with the number that its allocation has in the part.
pub(crate) type Touch = (usize, Access);

type Before = SmallVec<[usize; 8]>;

/// The accesses to one allocation that no later write has covered, with their steps.
#[derive(Default)]
struct History {
    reads: VecDeque<(Access, usize)>,
    writes: VecDeque<(Access, usize)>,
}

impl History {
    #[inline]
    fn add(&mut self, access: Access, step: usize, before: &mut Before) {
        let mut follow = |by: usize| {
            if by != step {
                before.push(by);
            }
        };
        if access.writes {
            for earlier in [&mut self.writes, &mut self.reads] {
                earlier.retain(|&(earlier, by)| {
                    let conflicts = access.conflicts(earlier);
                    conflicts.then(|| follow(by));
                    !(conflicts && access.covers(earlier))
                });
            }
        } else {
            self.writes.iter().filter(|it| access.conflicts(it.0)).for_each(|it| follow(it.1));
        }
        let list = if access.writes { &mut self.writes } else { &mut self.reads };
        let oldest = if list.len() == MOST_ACCESSES { list.pop_front() } else { None };
        oldest.inspect(|&(_, by)| follow(by));
        list.push_back((oldest.map_or(access, |(earlier, _)| access.union(earlier)), step));
    }
}

/// Every list keeps its capacity, so a warm run allocates nothing.
#[derive(Default)]
pub(crate) struct Edges {
    /// By allocation.
    histories: Vec<History>,
    in_use: usize,
    /// For each step, which of the 128 before it come first. Bit 0 is the one just before.
    ancestors: Vec<u128>,
    /// The last step of each branch, oldest first.
    branch_ends: Vec<usize>,
}

impl Edges {
    /// Adds a step, and returns those that it needs an edge from, latest first.
    pub fn add(&mut self, touches: impl IntoIterator<Item = Touch>) -> Before {
        let (step, mut before) = (self.ancestors.len(), Before::new());
        for (allocation, access) in touches {
            if allocation >= self.histories.len() {
                self.histories.resize_with(allocation + 1, History::default);
            }
            self.in_use = self.in_use.max(allocation + 1);
            self.histories[allocation].add(access, step, &mut before);
        }
        // The step goes on with a branch that it follows anyway, or else opens one, or else queues
        // behind the branch that has been idle for longest.
        let mut ancestors = self.reduce(step, &mut before);
        let is_ancestor = |end: &usize| {
            ancestors.unbounded_shr((step - end - 1) as u32) & 1 == 1 || before.contains(end)
        };
        if let Some(branch) = self.branch_ends.iter().rposition(is_ancestor) {
            self.branch_ends.remove(branch);
        } else if self.branch_ends.len() == MOST_BRANCHES {
            before.push(self.branch_ends.remove(0));
            ancestors = self.reduce(step, &mut before);
        }
        self.branch_ends.push(step);
        self.ancestors.push(ancestors);
        before
    }

    /// Leaves out the edges that follow from the others, which would only cost the GPU time.
    /// Returns the step's ancestors.
    fn reduce(&self, step: usize, before: &mut Before) -> u128 {
        before.sort_unstable_by(|a, b| b.cmp(a));
        before.dedup();
        let mut ancestors = 0u128;
        before.retain(|&mut by| {
            let distance = (step - by) as u32;
            let bit = 1u128.unbounded_shl(distance - 1);
            let needed = ancestors & bit == 0;
            ancestors |= bit | self.ancestors[by].unbounded_shl(distance);
            needed
        });
        ancestors
    }

    pub fn clear(&mut self) {
        for History { reads, writes } in &mut self.histories[..std::mem::take(&mut self.in_use)] {
            reads.clear();
            writes.clear();
        }
        self.ancestors.clear();
        self.branch_ends.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touch(allocation: usize, start: u64, end: u64, writes: bool) -> Touch {
        (allocation, Access { start, end, writes, unsplit: true })
    }

    #[test]
    fn a_diamond_has_four_edges() {
        let (mut edges, [read, write]) =
            (Edges::default(), [false, true].map(|it| move |at| touch(at, 0, 8, it)));
        assert_eq!(edges.add([write(0)])[..], []);
        assert_eq!(edges.add([read(0), write(1)])[..], [0]);
        assert_eq!(edges.add([read(0), write(2)])[..], [0]);
        assert_eq!(edges.add([read(1), read(2), read(0), write(0)])[..], [2, 1]);
    }

    #[test]
    fn sixteen_chains_take_turns_on_eight_branches() {
        let mut edges = Edges::default();
        for step in 0..300 {
            let before = edges.add([touch(99, 0, 8, false), touch(step % 16, 0, 8, true)]);
            assert!(before.first() == step.checked_sub(8).as_ref() && before.len() <= 1, "{step}");
        }
    }

    #[test]
    fn random_steps_follow_every_step_that_they_conflict_with() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..8 {
            let (mut edges, rarity) = (Edges::default(), random.u8(2..100));
            let mut steps: Vec<(Vec<Touch>, Vec<bool>)> = Vec::new();
            for _ in 0..500 {
                let touches = Vec::from_iter((0..random.usize(1..4)).map(|_| {
                    let (start, writes) = (random.u64(..200), random.u8(..rarity) == 0);
                    touch(
                        random.usize(..3),
                        start,
                        start + random.choice([1, 5, 200]).unwrap(),
                        writes,
                    )
                }));
                let mut follows = vec![false; steps.len()];
                for by in edges.add(touches.clone()) {
                    follows[by] = true;
                    follows.iter_mut().zip(&steps[by].1).for_each(|(ours, its)| *ours |= its);
                }
                for ((earlier, _), follows) in steps.iter().zip(&follows) {
                    let conflicts =
                        |a: &Touch| earlier.iter().any(|b| a.0 == b.0 && a.1.conflicts(b.1));
                    assert!(*follows || !touches.iter().any(conflicts));
                }
                steps.push((touches, follows));
            }
        }
    }
}

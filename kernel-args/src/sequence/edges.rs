//! Finds the earlier steps that a step must follow, from the memory that each touches. This is
//! plain bookkeeping.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use crate::memory::Access;

/// The most accesses that are remembered of one allocation. The step that adds another follows the
/// oldest, and stands in for it.
const MOST_ACCESSES: usize = 64;

/// An access, with a number that all accesses to the same allocation share.
pub(super) type Touch = (usize, Access);

#[derive(Default)]
pub(super) struct Edges {
    /// For each allocation, the accesses that no later one has covered, with their steps.
    history: HashMap<usize, SmallVec<[(Access, usize); 4]>, FixedState>,
    /// For each step, which of the 128 before it come first. Bit 0 is the one just before.
    ancestors: Vec<u128>,
}

impl Edges {
    /// Adds a step, and returns those that it needs an edge from, latest first.
    pub fn add(&mut self, touches: &[Touch]) -> SmallVec<[usize; 8]> {
        let (step, mut before) = (self.ancestors.len(), SmallVec::<[usize; 8]>::new());
        for &(allocation, access) in touches {
            let history = self.history.entry(allocation).or_default();
            history.retain(|&mut (earlier, by)| {
                let conflicts = access.conflicts(earlier);
                before.extend((conflicts && by != step).then_some(by));
                !(conflicts && access.writes && access.covers(earlier))
            });
            let oldest = (history.len() == MOST_ACCESSES).then(|| history.remove(0));
            before.extend(oldest.map(|(_, by)| by).filter(|&by| by != step));
            history.push((oldest.map_or(access, |(earlier, _)| access.union(earlier)), step));
        }
        before.sort_unstable_by(|a, b| b.cmp(a));
        before.dedup();
        // An edge that follows from the others only costs the GPU time.
        let mut ancestors = 0u128;
        before.retain(|&mut by| {
            let distance = (step - by) as u32;
            let bit = 1u128.unbounded_shl(distance - 1);
            let needed = ancestors & bit == 0;
            ancestors |= bit | self.ancestors[by].unbounded_shl(distance);
            needed
        });
        self.ancestors.push(ancestors);
        before
    }

    pub fn clear(&mut self) {
        self.history.clear();
        self.ancestors.clear();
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
        assert_eq!(edges.add(&[write(0)])[..], []);
        assert_eq!(edges.add(&[read(0), write(1)])[..], [0]);
        assert_eq!(edges.add(&[read(0), write(2)])[..], [0]);
        assert_eq!(edges.add(&[read(1), read(2), read(0), write(0)])[..], [2, 1]);
    }

    #[test]
    fn random_steps_follow_every_step_that_they_conflict_with() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20 {
            let (mut edges, rarity) = (Edges::default(), random.u8(2..100));
            let mut steps: Vec<(Vec<Touch>, Vec<bool>)> = Vec::new();
            for _ in 0..300 {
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
                for by in edges.add(&touches) {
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

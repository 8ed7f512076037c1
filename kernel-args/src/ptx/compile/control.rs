//! Where the two sides of each branch join, and which branches decide whether a block runs.
//!
//! A block is *live* if the kernel's end can be reached from it. The others lead to a trap, or into
//! a loop with no way out, and no launch that succeeds goes there.

use super::program::{Block, STOP};

/// Bounds the work on one kernel to a multiple of its size.
pub(super) struct Effort(usize);

impl Effort {
    pub fn for_size(size: usize) -> Self {
        Self(200 * size + 10_000)
    }

    pub fn spend(&mut self, work: usize) -> Option<()> {
        self.0 = self.0.checked_sub(work)?;
        Some(())
    }
}

pub(super) struct Graph {
    /// The live successors of each block. The end is a block too, after the last.
    pub successors: Vec<Vec<usize>>,
    /// The immediate post-dominator of each live block, and `STOP` for the others.
    pub joins: Vec<usize>,
    /// The live blocks, each after its join.
    pub from_end: Vec<usize>,
    /// The branches of which one side must come to the block, and the other need not.
    pub deciders: Vec<Vec<usize>>,
}

impl Graph {
    pub fn of(blocks: &[Block], effort: &mut Effort) -> Option<Self> {
        let end = blocks.len();
        let mut predecessors = vec![Vec::new(); end + 1];
        for (index, block) in blocks.iter().enumerate() {
            let sides = if block.next[0] == block.next[1] { 1 } else { 2 };
            for &next in &block.next[..sides] {
                if let Some(list) = predecessors.get_mut(if next == STOP { end } else { next }) {
                    list.push(index);
                }
            }
        }
        let from_end = in_order(end, &predecessors);
        let mut successors = vec![Vec::new(); end + 1];
        for &block in &from_end {
            predecessors[block].iter().for_each(|&earlier| successors[earlier].push(block));
        }
        let joins = joins(&from_end, &successors, effort)?;
        let mut deciders = vec![Vec::new(); end + 1];
        for &branch in &from_end {
            for mut block in successors[branch].iter().copied() {
                while block != joins[branch] {
                    effort.spend(1)?;
                    deciders[block].push(branch);
                    block = joins[block];
                }
            }
        }
        Some(Self { successors, joins, from_end, deciders })
    }
}

/// What `edges` lead to from `root`, in reverse post-order: only a loop has an edge backwards.
pub(super) fn in_order(root: usize, edges: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), vec![false; edges.len()]);
    let mut path = vec![(root, edges[root].iter())];
    seen[root] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
            Some(&next) => path.push((next, edges[next].iter())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The iteration of Cooper, Harvey and Kennedy, on the reversed graph.
fn joins(from_end: &[usize], successors: &[Vec<usize>], effort: &mut Effort) -> Option<Vec<usize>> {
    let (mut joins, mut rank) = (vec![STOP; successors.len()], vec![0; successors.len()]);
    from_end.iter().enumerate().for_each(|(index, &block)| rank[block] = index);
    joins[from_end[0]] = from_end[0];
    loop {
        let mut changed = false;
        effort.spend(from_end.len())?;
        for &block in &from_end[1..] {
            let mut settled = successors[block].iter().copied().filter(|&it| joins[it] != STOP);
            let mut join = settled.next()?;
            for mut other in settled {
                while other != join {
                    effort.spend(1)?;
                    let farther = if rank[other] > rank[join] { &mut other } else { &mut join };
                    *farther = joins[*farther];
                }
            }
            changed |= std::mem::replace(&mut joins[block], join) != join;
        }
        if !changed {
            return Some(joins);
        }
    }
}

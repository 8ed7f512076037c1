//! Chooses the threads to run: those that may reach farthest from each base.

use super::footprint::Footprint;
use super::shape::Shape;
use super::thread::Run;
use crate::ptx::compile::Program;

type Thread = [u32; 6];

const WARP: u32 = 32;

impl Program {
    pub fn footprint(&self, shape: Shape<'_>) -> Footprint {
        let sides = [shape.block, shape.grid];
        if self.blocks.is_empty() || sides.as_flattened().contains(&0) {
            return Footprint::default();
        }
        let last: Thread = std::array::from_fn(|side| sides.as_flattened()[side] - 1);
        let mut search = Search { run: Run::new(self, shape), ends: Vec::new(), last };
        let [x, y, z, block_x, block_y, block_z] = last;
        for corner in [[0; 6], last, [0, 0, 0, block_x, block_y, block_z], [x, y, z, 0, 0, 0]] {
            search.end(corner, 0);
        }
        let mut reach = 0;
        while let Some(best) =
            search.run.machine.footprint.reaches.get(reach).map(|it| it.highest.thread)
        {
            // In a grid-stride loop, the last element falls to a thread between the first and the best.
            search.climb(best, reach);
            search.climb([0; 6], reach);
            reach += 1;
        }
        search.run.machine.footprint
    }
}

struct Search<'a> {
    run: Run<'a>,
    /// For each thread that has been run, in order: where it ends for each reach.
    ends: Vec<(Thread, Vec<i64>)>,
    last: Thread,
}

impl Search<'_> {
    /// The end of a thread's highest access from one base.
    fn end(&mut self, thread: Thread, reach: usize) -> i64 {
        let index = match self.ends.binary_search_by_key(&thread, |it| it.0) {
            Ok(index) => index,
            Err(_) if self.run.machine.is_spent() => return i64::MIN,
            Err(index) => {
                self.ends.insert(index, (thread, self.run.thread(thread)));
                index
            }
        };
        self.ends[index].1.get(reach).copied().unwrap_or(i64::MIN)
    }

    /// Raises one coordinate at a time, as far as the end does not fall.
    fn climb(&mut self, mut thread: Thread, reach: usize) {
        for side in (1..6).rev() {
            thread[side] = self.raise(thread, side, 1, self.last[side], reach);
        }
        // By whole warps first, since often only one lane of each makes an access.
        thread[0] = self.raise(thread, 0, WARP, self.last[0], reach);
        self.raise(thread, 0, 1, self.last[0].min(thread[0].saturating_add(WARP - 1)), reach);
    }

    /// Bisects for the best value of a coordinate, in strides from the present one up to `most`.
    fn raise(
        &mut self,
        mut thread: Thread,
        side: usize,
        stride: u32,
        most: u32,
        reach: usize,
    ) -> u32 {
        let (start, at_start) = (thread[side], self.end(thread, reach));
        let (mut low, mut high, mut best) = (0, (most - start) / stride, at_start);
        // Most often the top is at either end, or next to the last.
        let mut likely = [high, 1, high.saturating_sub(1)].into_iter();
        while low < high {
            let next = likely.find(|it| (low + 1..=high).contains(it));
            let next = next.unwrap_or(low + (high - low).div_ceil(2));
            thread[side] = start + next * stride;
            match self.end(thread, reach) {
                end if end >= best => (low, best) = (next, end),
                _ => high = next - 1,
            }
        }
        if best > at_start { start + low * stride } else { start }
    }
}

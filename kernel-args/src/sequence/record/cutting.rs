//! When a run is cut into parts, so that the GPU starts early and is not kept waiting. This is
//! plain bookkeeping.
//!
//! The unit is what recording a launch costs the host. Cuts count calls and not nodes, so a library
//! that changes its kernels does not move the later cuts.

/// A run of this length is cut. For a shorter one, the further graphs cost more than they gain.
const LONG_RUN: usize = 128;
/// Each part adds a third to the size of the one before, up to the usual size. The GPU then never
/// waits for a host that needs up to three quarters of its time.
const FIRST_PART: usize = 16;
const GROWTH: usize = 3;
const USUAL_PART: usize = 64;
/// Beyond that, a part may be a share of the run so far, since the GPU is that much further behind.
/// It also bounds what one changed kernel rebuilds.
const SHARE: usize = 8;
const LARGEST_PART: usize = 1024;
/// The GPU runs the last part while the host has nothing to do, so the parts halve again, to this.
const LAST_PART: usize = 32;

#[derive(Default)]
pub(super) struct Cutting {
    is_long: bool,
    /// The cost of the run so far, and of its current part.
    run: usize,
    part: usize,
    /// The cost of the last run, and that again unless the one before had another.
    last: usize,
    expected: usize,
}

impl Cutting {
    /// Counts a call, and says whether that has shown the runs to be long.
    #[inline]
    pub fn count(&mut self, cost: usize) -> bool {
        (self.run, self.part) = (self.run + cost, self.part + cost);
        self.run >= LONG_RUN && !std::mem::replace(&mut self.is_long, true)
    }

    /// Whether the part should be queued now, though the run goes on.
    #[inline]
    pub fn cuts(&self) -> bool {
        self.is_long && self.part >= FIRST_PART && self.part >= self.limit()
    }

    fn limit(&self) -> usize {
        let done = self.run - self.part;
        let usual = USUAL_PART.min(FIRST_PART + done / GROWTH);
        let limit = (done / SHARE).clamp(usual, LARGEST_PART);
        let left = self.expected.checked_sub(done).filter(|&left| left > LAST_PART);
        left.map_or(limit, |left| limit.min(LAST_PART.max(1 << left.ilog2() >> 1)))
    }

    pub fn end_part(&mut self) {
        self.part = 0;
    }

    /// Says whether the run had any call.
    pub fn end_run(&mut self) -> bool {
        let Self { is_long, run, last, .. } = *self;
        let expected = if last == 0 || last == run { run } else { 0 };
        *self = Self { is_long, last: run, expected, ..Self::default() };
        run > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(cutting: &mut Cutting, calls: usize) -> Vec<usize> {
        let mut parts = vec![0];
        for _ in 0..calls {
            cutting.count(1);
            *parts.last_mut().unwrap() += 1;
            if cutting.cuts() {
                cutting.end_part();
                parts.push(0);
            }
        }
        cutting.end_run();
        parts
    }

    #[test]
    fn a_long_run_starts_and_ends_with_small_parts_and_a_short_one_is_whole() {
        let mut cutting = Cutting::default();
        assert_eq!(parts(&mut cutting, 127), [127]);
        parts(&mut cutting, 128);
        assert_eq!(
            parts(&mut cutting, 720),
            [16, 21, 28, 37, 50, 64, 64, 64, 64, 64, 64, 67, 75, 42]
        );
        parts(&mut cutting, 720);
        assert_eq!(parts(&mut cutting, 720)[10..], [64, 64, 32, 32, 32, 24]);
    }
}

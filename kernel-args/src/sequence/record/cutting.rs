//! When a run is cut into parts, so that the GPU starts early and is not kept waiting. This is
//! plain bookkeeping.
//!
//! The unit is what recording a launch costs the host. Cuts count calls and not nodes, so a library
//! that changes its kernels does not move the later cuts.

/// A run of this length is cut. For a shorter one, the further graphs cost more than they gain.
const LONG_RUN: usize = 128;
/// The parts double from the first size to the usual one. From then on, a part may be a share of
/// the run so far, since the GPU is that much further behind. It also bounds what one changed
/// kernel rebuilds.
const FIRST_PART: usize = 16;
const USUAL_PART: usize = 64;
const SHARE: usize = 8;
const LARGEST_PART: usize = 1024;

#[derive(Default)]
pub(super) struct Cutting {
    is_long: bool,
    /// The cost of the run so far, and of its current part.
    run: usize,
    part: usize,
    /// How many parts of the run were full.
    full_parts: u32,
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
    pub fn cuts(&mut self) -> bool {
        self.is_long && self.part >= FIRST_PART && self.is_full()
    }

    fn is_full(&mut self) -> bool {
        let usual = USUAL_PART.min(FIRST_PART << self.full_parts.min(8));
        let limit = ((self.run - self.part) / SHARE).clamp(usual, LARGEST_PART);
        // The GPU runs the last part while the host has nothing to do, so the parts halve again.
        let left = self.expected.checked_sub(self.run - self.part).filter(|&it| it > FIRST_PART);
        let limit = left.map_or(limit, |left| limit.min(FIRST_PART.max(1 << left.ilog2() >> 1)));
        let is_full = self.part >= limit;
        self.full_parts += u32::from(is_full);
        is_full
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
        assert_eq!(parts(&mut cutting, 720), [16, 32, 64, 64, 64, 64, 64, 64, 64, 64, 70, 78, 12]);
        parts(&mut cutting, 720);
        assert_eq!(parts(&mut cutting, 720)[10..], [64, 32, 32, 16, 16]);
    }
}

//! Finds the elements of a host output that a kernel did not write.
//!
//! The output starts as a random pattern of eight bytes, repeated. A kernel may write any value, so
//! an element that still shows the pattern is only a *suspect*, until eight bytes bear witness:
//! those of neighbouring suspects, or its own over several runs with different patterns.

use std::hash::{BuildHasher, RandomState};

const PATTERN_BYTES: usize = 8;

pub(super) struct Unwritten {
    element: usize,
    pattern: [u8; PATTERN_BYTES],
    /// For each element, whether it was as it started after every run so far.
    suspects: Vec<bool>,
    runs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    AllWritten,
    /// Another run would tell more.
    Suspect,
    /// The first stretch that is certain.
    Unwritten {
        first: usize,
        count: usize,
    },
}

impl Unwritten {
    pub fn new(bytes: usize, element: usize) -> Self {
        let pattern = RandomState::new().hash_one(()).to_ne_bytes();
        Self { element, pattern, suspects: vec![true; bytes / element], runs: 0 }
    }

    /// What the output holds as the next run starts. Every byte differs from run to run.
    pub fn contents(&self) -> Vec<u8> {
        let bytes = self.suspects.len() * self.element;
        let pattern = self.pattern.map(|byte| byte ^ self.runs as u8);
        let mut contents = pattern.repeat(bytes.div_ceil(PATTERN_BYTES));
        contents.truncate(bytes);
        contents
    }

    /// Takes the output as a run has left it.
    pub fn observe(&mut self, after: &[u8]) -> Verdict {
        let before = self.contents();
        let pairs = before.chunks_exact(self.element).zip(after.chunks_exact(self.element));
        for (suspect, (before, after)) in self.suspects.iter_mut().zip(pairs) {
            *suspect = *suspect && before[0] == after[0] && before == after;
        }
        self.runs += 1;
        if !self.suspects.contains(&true) {
            return Verdict::AllWritten;
        }
        let mut start = 0;
        for stretch in self.suspects.split(|&suspect| !suspect) {
            if stretch.len() * self.element * self.runs >= PATTERN_BYTES {
                return Verdict::Unwritten { first: start, count: stretch.len() };
            }
            start += stretch.len() + 1;
        }
        Verdict::Suspect
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(output: &mut Unwritten, kernel: impl Fn(&mut [u8])) -> Verdict {
        let mut bytes = output.contents();
        kernel(&mut bytes);
        output.observe(&bytes)
    }

    #[test]
    fn an_element_that_is_written_with_the_pattern_is_cleared_by_a_second_run() {
        let mut output = Unwritten::new(12, 4);
        let mut result: Vec<u8> = output.contents().iter().map(|byte| !byte).collect();
        result[4..8].copy_from_slice(&output.contents()[4..8]);
        let kernel = |bytes: &mut [u8]| bytes.copy_from_slice(&result);
        assert_eq!(run(&mut output, kernel), Verdict::Suspect);
        assert_eq!(run(&mut output, kernel), Verdict::AllWritten);
    }

    #[test]
    fn a_gap_is_certain_once_eight_bytes_show_it() {
        let all_but = |gap: std::ops::Range<usize>| {
            move |bytes: &mut [u8]| {
                (0..16).filter(|at| !gap.contains(at)).for_each(|at| bytes[at] ^= 0x80)
            }
        };
        let verdict = run(&mut Unwritten::new(16, 4), all_but(4..12));
        assert_eq!(verdict, Verdict::Unwritten { first: 1, count: 2 });
        let mut bytes = Unwritten::new(16, 1);
        (0..7).for_each(|_| assert_eq!(run(&mut bytes, all_but(5..6)), Verdict::Suspect));
        assert_eq!(run(&mut bytes, all_but(5..6)), Verdict::Unwritten { first: 5, count: 1 });
    }
}

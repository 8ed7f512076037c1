//! Which arguments move together, where they go in their mapping, and what must not change there.

use std::cmp::Reverse;
use std::ops::Range;

use crate::memory::{Comparison, Expected};

const MARGIN_BEFORE: u64 = 256 << 10;
const MARGIN_AFTER: u64 = 1 << 20;

/// A pointer argument, where it is without the guard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Member {
    /// Its place among the call's pointers.
    pub index: usize,
    pub range: Range<u64>,
    pub writes: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Group {
    pub range: Range<u64>,
    /// By their starts.
    pub members: Vec<Member>,
}

/// Ranges that only touch stay apart, so that a write from one half of a buffer into the other is
/// seen. An empty one goes with any that it touches, since it may be that one's end pointer.
pub(super) fn groups(mut members: Vec<Member>) -> Vec<Group> {
    members.sort_by_key(|member| (member.range.start, Reverse(member.range.end)));
    let mut groups = Vec::<Group>::new();
    for member in members {
        let Range { start, end } = member.range;
        match groups.last_mut() {
            Some(last) if start < last.range.end || end == last.range.end => {
                last.range.end = last.range.end.max(end);
                last.members.push(member);
            }
            _ => groups.push(Group { range: start..end, members: vec![member] }),
        }
    }
    groups
}

impl Group {
    pub fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn writers(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.writes)
    }

    pub fn is_written(&self) -> bool {
        self.writers().next().is_some()
    }

    /// The least size of its mapping.
    pub fn room(&self, alignment: u64) -> u64 {
        MARGIN_BEFORE + alignment + self.bytes() + if self.is_written() { MARGIN_AFTER } else { 0 }
    }

    /// Where it starts in a mapping, at the same address modulo `alignment` as now. That is a power
    /// of two, and may be larger than the margin or the mapping's own alignment.
    pub fn start_in(&self, mapping: &Range<u64>, alignment: u64) -> u64 {
        if self.is_written() {
            let earliest = mapping.start + MARGIN_BEFORE;
            return earliest + self.range.start.wrapping_sub(earliest) % alignment;
        }
        mapping.end - mapping.end.wrapping_sub(self.range.end) % alignment - self.bytes()
    }

    /// The parts that no member may write, as they are once the group starts at `start`.
    pub fn read_only(&self, start: u64) -> Vec<Comparison> {
        let (mut parts, mut next) = (Vec::new(), self.range.start);
        let written = self.writers().map(|member| member.range.clone());
        for written in written.chain(std::iter::once(self.range.end..self.range.end)) {
            if next < written.start {
                let [from, to] = [next, written.start].map(|at| at - self.range.start + start);
                parts.push(Comparison { range: from..to, expected: Expected::CopyOf(next) });
            }
            next = next.max(written.end);
        }
        parts
    }

    /// The member most likely to have written at `offset` from the group's start: inside the group
    /// the one that is there, and outside it the nearest, writers first.
    pub fn culprit(&self, offset: i64) -> &Member {
        let at = self.range.start.wrapping_add_signed(offset);
        let rank = |Member { range, writes, .. }: &&Member| {
            (!range.contains(&at), !writes, range.start.abs_diff(at).min(range.end.abs_diff(at)))
        };
        self.members.iter().min_by_key(rank).expect("a group has a member")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grouped(ranges: &[(Range<u64>, bool)]) -> Vec<Group> {
        let member = |(index, (range, writes))| Member { index, range, writes };
        groups(ranges.iter().cloned().enumerate().map(member).collect())
    }

    #[test]
    fn ranges_that_overlap_join_and_ranges_that_touch_do_not() {
        let ranges = [30..40, 0..10, 5..20, 20..30, 40..40, 20..20, 50..50];
        let groups = grouped(&ranges.map(|range| (range, false)));
        let indices = |group: &Group| Vec::from_iter(group.members.iter().map(|it| it.index));
        assert_eq!(
            Vec::from_iter(groups.iter().map(indices)),
            [&[1, 2][..], &[3, 5], &[0, 4], &[6]]
        );
    }

    #[test]
    fn what_no_writer_covers_is_compared_with_the_original() {
        let groups = grouped(&[(100..200, false), (120..150, true), (130..140, true)]);
        let part = |range, original| Comparison { range, expected: Expected::CopyOf(original) };
        assert_eq!(groups[0].read_only(1000), [part(1000..1020, 100), part(1050..1100, 150)]);
        assert_eq!([-1, 10, 100].map(|offset| groups[0].culprit(offset).index), [1, 0, 1]);
    }

    #[test]
    fn a_group_keeps_its_alignment_and_an_input_ends_as_late_as_that_allows() {
        for (start, bytes, writes) in [(256, 4096, false), (260, 4000, false), (7, 3, true)] {
            let group = &grouped(&[(start..start + bytes, writes)])[0];
            for alignment in [16, 256, 512 << 10, 16 << 20] {
                let page = (1 << 30) + 4096;
                let mapping = page..page + group.room(alignment).next_multiple_of(4096);
                let moved = group.start_in(&mapping, alignment);
                let behind = mapping.end - (moved + bytes);
                assert_eq!(moved % alignment, start % alignment);
                assert!(moved - mapping.start >= MARGIN_BEFORE);
                assert!(if writes { behind >= MARGIN_AFTER } else { behind < alignment });
            }
        }
    }
}

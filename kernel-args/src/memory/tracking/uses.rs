//! The uses of one allocation that a later use may have to wait for. This is plain bookkeeping.

use smallvec::SmallVec;

use crate::driver::StreamKey;

/// The stamp of work that may not be queued yet. Whoever waits for it waits for all that its stream
/// has queued by then.
pub(super) const OPEN: u64 = u64::MAX;
/// Likewise, for work in a captured graph, which the stream may run again at any time.
pub(super) const REPLAYED: u64 = u64::MAX - 1;

/// Past this many ranges for one stream, its oldest two count as one.
const MOST_RANGES: usize = 8;

/// How a stream is about to use an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    /// Device addresses.
    pub start: u64,
    pub end: u64,
    pub writes: bool,
    /// No other borrow can write to the allocation meanwhile, as the halves of a split view can.
    pub unsplit: bool,
}

impl Access {
    #[inline]
    pub fn conflicts(self, other: Self) -> bool {
        (self.writes || other.writes) && self.start < other.end && other.start < self.end
    }

    /// Whether all that conflicts with `other` conflicts with this too.
    #[inline]
    pub fn covers(self, other: Self) -> bool {
        (self.writes || !other.writes) && self.start <= other.start && other.end <= self.end
    }

    /// One access that covers both. It may also span a gap, which nothing was ordered for.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        match (self.covers(other), other.covers(self)) {
            (true, _) => self,
            (_, true) => other,
            _ => Self { start, end, writes: self.writes || other.writes, unsplit: false },
        }
    }

    /// Whether it has waited for `earlier`, and so stands in for it from now on.
    pub(super) fn replaces(self, earlier: Self) -> bool {
        self.writes && self.unsplit && self.covers(earlier)
    }
}

#[derive(Clone)]
pub(super) struct Use<S> {
    pub key: StreamKey,
    pub stream: S,
    pub access: Access,
    pub stamp: u64,
}

/// Oldest first.
pub(super) struct Uses<S>(pub SmallVec<[Use<S>; 2]>);

impl<S> Uses<S> {
    /// The uses that `access` must wait for, on the stream `key` or else on the host.
    pub fn conflicts(
        &self,
        key: Option<StreamKey>,
        access: Access,
    ) -> impl Iterator<Item = &Use<S>> {
        self.0.iter().filter(move |each| Some(each.key) != key && each.access.conflicts(access))
    }

    /// Adds a use whose stream has waited for its conflicts.
    pub fn add(&mut self, new: Use<S>) {
        self.0.retain(|old| match old.key == new.key {
            // A replay can come after any later use on its stream.
            true => !new.access.covers(old.access) || old.stamp > new.stamp,
            false => !new.access.replaces(old.access),
        });
        if self.0.iter().any(|old| {
            old.key == new.key && old.access.covers(new.access) && old.stamp >= new.stamp
        }) {
            return;
        }
        let key = new.key;
        self.0.push(new);
        let of_stream = || (0..self.0.len()).filter(|&index| self.0[index].key == key);
        if of_stream().count() > MOST_RANGES
            && let (Some(first), Some(second)) = (of_stream().next(), of_stream().nth(1))
        {
            let oldest = self.0.remove(first);
            let next = &mut self.0[second - 1];
            (next.access, next.stamp) =
                (next.access.union(oldest.access), next.stamp.max(oldest.stamp));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(start: u64, end: u64, writes: bool) -> Access {
        Access { start, end, writes, unsplit: true }
    }

    /// The streams and stamps that a use waits for.
    fn run(uses: &mut Uses<()>, stream: usize, access: Access, stamp: u64) -> Vec<(usize, u64)> {
        let key = StreamKey(stream);
        let waits =
            uses.conflicts(Some(key), access).map(|each| (each.key.0, each.stamp)).collect();
        uses.add(Use { key, stream: (), access, stamp });
        waits
    }

    #[test]
    fn a_reader_waits_for_the_last_write_and_a_writer_for_every_last_read() {
        let (uses, [read, write]) =
            (&mut Uses(SmallVec::new()), [false, true].map(|it| access(0, 8, it)));
        assert_eq!(run(uses, 1, write, 1), []);
        assert_eq!(run(uses, 1, read, 2), []);
        assert_eq!(run(uses, 2, read, 3), [(1, 1)]);
        assert_eq!(run(uses, 2, read, 4), [(1, 1)]);
        assert_eq!(run(uses, 3, write, 5), [(1, 1), (1, 2), (2, 4)]);
        assert_eq!(run(uses, 1, write, 6), [(3, 5)]);
    }

    #[test]
    fn the_halves_of_a_ring_do_not_wait_for_each_other() {
        let uses = &mut Uses(SmallVec::new());
        for item in 0..10 {
            let (half, time) = (item % 2 * 8, 10 * item + 10);
            let written = run(uses, 1, access(half, half + 8, true), time);
            assert_eq!(written, Vec::from_iter((item >= 2).then(|| (2, time - 19))));
            assert_eq!(run(uses, 2, access(half, half + 8, false), time + 1), [(1, time)]);
        }
    }

    /// The model is a vector clock for each stream, which is kept for every stamp.
    #[test]
    fn random_uses_are_ordered_after_every_use_that_they_conflict_with() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let (mut uses, mut clocks) = (Uses(SmallVec::new()), [[0; 4]; 4]);
            let mut history: Vec<(usize, Access, [u64; 4])> = Vec::new();
            for stamp in 1..80 {
                let (stream, start) = (random.usize(..4), random.u64(..40));
                let new =
                    access(start, start + random.choice([1, 1, 2, 40]).unwrap(), random.bool());
                let new = Access { unsplit: random.bool(), ..new };
                for (_, stamp) in run(&mut uses, stream, new, stamp) {
                    let then = history[stamp as usize - 1].2;
                    clocks[stream] = std::array::from_fn(|i| clocks[stream][i].max(then[i]));
                }
                clocks[stream][stream] = stamp;
                for &(other, old, then) in &history {
                    assert!(!old.conflicts(new) || clocks[stream][other] >= then[other]);
                }
                history.push((stream, new, clocks[stream]));
                assert!(uses.0.len() <= 4 * MOST_RANGES);
            }
        }
    }
}

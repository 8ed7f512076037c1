//! Which streams have used a buffer, and so which of them the next use must wait for.

use smallvec::SmallVec;

use crate::driver::StreamKey;

/// How a stream is about to use a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub writes: bool,
    /// No write can overlap this use unseen. That fails for the halves of a split view, whose work
    /// may be queued in another order than it was announced, and for a capture, which runs later.
    pub whole: bool,
}

impl Access {
    pub const WRITE: Self = Self { writes: true, whole: true };

    pub fn partial(self) -> Self {
        Self { whole: false, ..self }
    }

    /// Whether it comes after all earlier uses, and makes them irrelevant.
    pub fn is_exclusive(self) -> bool {
        self.writes && self.whole
    }
}

struct Use<S> {
    key: StreamKey,
    stream: S,
    wrote: bool,
    /// Already ordered after every write by the others.
    current: bool,
}

/// One entry per stream, and never none.
pub(crate) struct Uses<S>(SmallVec<[Use<S>; 2]>);

impl<S> Uses<S> {
    pub fn new(key: StreamKey, stream: S) -> Self {
        Self(smallvec::smallvec![Use { key, stream, wrote: true, current: true }])
    }

    /// The only stream, if there is only one. Its uses need neither a wait nor a record.
    pub fn sole(&self) -> Option<StreamKey> {
        (self.0.len() == 1).then(|| self.0[0].key)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The streams that `key` must wait for.
    pub fn conflicts(&self, key: StreamKey, writes: bool) -> impl Iterator<Item = &S> {
        let current = self.0.iter().any(|entry| entry.key == key && entry.current);
        let conflicts =
            move |entry: &&Use<S>| entry.key != key && (writes || (entry.wrote && !current));
        self.0.iter().filter(conflicts).map(|entry| &entry.stream)
    }

    /// Notes a use by a stream that has waited for its conflicts.
    pub fn record(&mut self, key: StreamKey, access: Access, stream: impl FnOnce() -> S) {
        if access.is_exclusive() {
            self.0.retain(|entry| entry.key == key);
        } else if access.writes {
            self.0.iter_mut().for_each(|entry| entry.current = false);
        }
        match self.0.iter_mut().find(|entry| entry.key == key) {
            Some(entry) => {
                entry.wrote |= access.writes;
                entry.current |= access.whole;
            }
            None => self.0.push(Use {
                key,
                stream: stream(),
                wrote: access.writes,
                current: access.whole,
            }),
        }
    }

    /// Forgets the streams that `done` picks, given whether they wrote. It must leave one.
    pub fn forget(&mut self, mut done: impl FnMut(&S, bool) -> bool) {
        self.0.retain(|entry| !done(&entry.stream, entry.wrote));
        // A sole stream writes without saying so.
        if let [sole] = &mut self.0[..] {
            sole.wrote = true;
        }
    }

    pub fn take_streams(&mut self) -> impl Iterator<Item = S> {
        self.0.drain(..).map(|entry| entry.stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: Access = Access { writes: false, whole: true };

    fn waits(uses: &mut Uses<usize>, stream: usize, access: Access) -> Vec<usize> {
        let waits = uses.conflicts(StreamKey(stream), access.writes).copied().collect();
        uses.record(StreamKey(stream), access, || stream);
        waits
    }

    #[test]
    fn readers_wait_for_the_writer_once_and_the_next_writer_for_all() {
        let mut uses = Uses::new(StreamKey(1), 1);
        assert_eq!(waits(&mut uses, 1, READ), []);
        assert_eq!(waits(&mut uses, 2, READ), [1]);
        assert_eq!(waits(&mut uses, 3, READ), [1]);
        assert_eq!(waits(&mut uses, 2, READ), []);
        assert_eq!(waits(&mut uses, 2, Access::WRITE), [1, 3]);
        assert_eq!(uses.sole(), Some(StreamKey(2)));
    }

    #[test]
    fn writers_of_parts_are_all_waited_for_by_a_reader_of_the_whole() {
        let mut uses = Uses::new(StreamKey(1), 1);
        waits(&mut uses, 2, Access::WRITE.partial());
        waits(&mut uses, 3, Access::WRITE.partial());
        assert_eq!(waits(&mut uses, 3, READ.partial()), [1, 2]);
        assert_eq!(waits(&mut uses, 3, READ), [1, 2]);
        assert_eq!(waits(&mut uses, 1, READ), [2, 3]);
    }

    /// The model is a vector clock per stream.
    #[test]
    fn random_uses_are_ordered_after_every_use_that_they_conflict_with() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut uses = Uses::new(StreamKey(0), 0);
            let mut clocks = [[0; 4]; 4];
            let mut history = Vec::new();
            for time in 1..40 {
                let (stream, access) =
                    (random.usize(..4), Access { writes: random.bool(), whole: random.bool() });
                for other in waits(&mut uses, stream, access) {
                    clocks[stream] =
                        std::array::from_fn(|i| clocks[stream][i].max(clocks[other][i]));
                }
                clocks[stream][stream] = time;
                for &(other, then, wrote) in &history {
                    let seen: [usize; 4] = clocks[stream];
                    assert!(!(wrote || access.writes) || seen.get(other) >= Some(&then));
                }
                history.push((stream, time, access.writes));
            }
        }
    }
}

//! The dropped blocks of a pool. This is plain bookkeeping.

use std::collections::{BTreeMap, HashMap, VecDeque};

use foldhash::fast::FixedState;

use crate::driver::StreamKey;

/// Where a block is filed: its stream, its size and its serial number.
pub(super) type Label = (StreamKey, usize, u64);

struct Entry<B> {
    label: Label,
    block: B,
    /// The number of blocks that came before it.
    arrival: u64,
}

/// One stream's blocks that other streams may still be using, oldest first.
struct Shared<B> {
    entries: VecDeque<Entry<B>>,
    bytes: usize,
    /// Since the queue was last empty.
    largest: usize,
}

pub(super) struct Cache<B> {
    /// Blocks that their stream can use again at once.
    ready: BTreeMap<Label, Entry<B>>,
    shared: HashMap<StreamKey, Shared<B>, FixedState>,
    shared_bytes: usize,
    pub bytes: usize,
    pub arrivals: u64,
}

impl<B> Cache<B> {
    pub fn new() -> Self {
        let (ready, shared) = Default::default();
        Self { ready, shared, shared_bytes: 0, bytes: 0, arrivals: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.shared.is_empty()
    }

    fn admit(&mut self, label: Label, block: B) -> Entry<B> {
        self.bytes += label.1;
        self.arrivals += 1;
        Entry { label, block, arrival: self.arrivals - 1 }
    }

    fn dismiss(&mut self, entry: Entry<B>) -> B {
        self.bytes -= entry.label.1;
        entry.block
    }

    pub fn put_ready(&mut self, label: Label, block: B) {
        let entry = self.admit(label, block);
        self.ready.insert(label, entry);
    }

    /// `oldest` puts back a block that was just taken.
    pub fn put_shared(&mut self, label @ (key, bytes, _): Label, block: B, oldest: bool) {
        let (entry, new) = (self.admit(label, block), || Shared {
            entries: VecDeque::new(),
            bytes: 0,
            largest: 0,
        });
        let shared = self.shared.entry(key).or_insert_with(new);
        (shared.bytes, shared.largest) = (shared.bytes + bytes, shared.largest.max(bytes));
        self.shared_bytes += bytes;
        if oldest { shared.entries.push_front(entry) } else { shared.entries.push_back(entry) }
    }

    /// Of the ready blocks of this size that `suit`, the one with the lowest serial number.
    #[inline]
    pub fn take_ready(
        &mut self,
        key: StreamKey,
        bytes: usize,
        suits: impl Fn(&B) -> bool,
    ) -> Option<B> {
        let mut sized = self.ready.range((key, bytes, 0)..=(key, bytes, u64::MAX));
        let (&label, _) = sized.find(|(_, entry)| suits(&entry.block))?;
        self.ready.remove(&label).map(|entry| self.dismiss(entry))
    }

    /// Of the first `turns` ready blocks of this size, the one that was dropped longest ago. Those
    /// from before the arrival `since` count as equally old, so that each run picks alike. `None`
    /// if there are fewer, and all are recent.
    pub fn take_in_turn(
        &mut self,
        key: StreamKey,
        bytes: usize,
        since: u64,
        turns: usize,
    ) -> Option<B> {
        let (mut oldest, mut count) = (None::<&Entry<B>>, 0);
        for (_, entry) in self.ready.range((key, bytes, 0)..=(key, bytes, u64::MAX)).take(turns) {
            count += 1;
            oldest = oldest.filter(|oldest| oldest.arrival < entry.arrival).or(Some(entry));
            if entry.arrival < since {
                break;
            }
        }
        let label = oldest.filter(|oldest| oldest.arrival < since || count == turns)?.label;
        self.ready.remove(&label).map(|entry| self.dismiss(entry))
    }

    pub fn take_largest_ready(&mut self, key: StreamKey) -> Option<B> {
        let (&(_, bytes, _), _) =
            self.ready.range((key, 0, 0)..=(key, usize::MAX, u64::MAX)).next_back()?;
        self.take_ready(key, bytes, |_| true)
    }

    /// The stream's oldest shared block, and whether the stream is so far ahead of those that use
    /// its blocks that it should wait: by more than `slack` bytes, and by more than two blocks.
    pub fn take_shared(&mut self, key: StreamKey, slack: usize) -> Option<(B, bool)> {
        let shared = self.shared.get_mut(&key)?;
        let far_ahead = shared.bytes > slack && self.shared_bytes > 2 * shared.largest;
        let entry = shared.entries.pop_front()?;
        shared.bytes -= entry.label.1;
        self.shared_bytes -= entry.label.1;
        if shared.entries.is_empty() {
            self.shared.remove(&key);
        }
        Some((self.dismiss(entry), far_ahead))
    }

    /// Takes the blocks that came before the arrival `cutoff`, and then the oldest until `room`
    /// bytes or fewer are left.
    pub fn evict(&mut self, mut cutoff: u64, room: usize) -> Vec<B> {
        if self.bytes > room {
            let all = self.ready.values().chain(self.shared.values().flat_map(|it| &it.entries));
            let mut sizes = Vec::from_iter(all.map(|entry| (entry.arrival, entry.label.1)));
            sizes.sort_unstable();
            let mut left = self.bytes;
            let last = sizes.into_iter().find(|&(_, bytes)| {
                left -= bytes;
                left <= room
            });
            cutoff = last.map_or(cutoff, |(arrival, _)| cutoff.max(arrival + 1));
        }
        let old =
            Vec::from_iter(self.ready.values().filter(|it| it.arrival < cutoff).map(|it| it.label));
        let mut taken = Vec::from_iter(old.iter().filter_map(|label| self.ready.remove(label)));
        self.shared.retain(|_, shared| {
            let (old, new): (VecDeque<_>, _) =
                shared.entries.drain(..).partition(|it| it.arrival < cutoff);
            let bytes = old.iter().map(|entry| entry.label.1).sum::<usize>();
            (shared.entries, shared.bytes) = (new, shared.bytes - bytes);
            self.shared_bytes -= bytes;
            taken.extend(old);
            !shared.entries.is_empty()
        });
        taken.into_iter().map(|entry| self.dismiss(entry)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: StreamKey = StreamKey(2);
    const B: StreamKey = StreamKey(4);

    #[test]
    fn a_ready_block_goes_to_its_own_stream_and_size_oldest_serial_first() {
        let mut cache = Cache::new();
        for label in [(A, 8, 3), (B, 8, 0), (A, 8, 1), (A, 16, 2)] {
            cache.put_ready(label, label.2);
        }
        assert_eq!([(); 3].map(|()| cache.take_ready(A, 8, |_| true)), [Some(1), Some(3), None]);
        assert_eq!((cache.take_largest_ready(A), cache.bytes), (Some(2), 8));
    }

    #[test]
    fn blocks_take_the_same_turns_in_every_run() {
        let (mut cache, mut serials) = (Cache::new(), 0..);
        for _ in 0..3 {
            let since = cache.arrivals;
            let taken = [(); 8].map(|()| {
                let block = cache.take_in_turn(A, 8, since, 3).or_else(|| serials.next()).unwrap();
                cache.put_ready((A, 8, block), block);
                block
            });
            assert_eq!(taken, [0, 1, 2, 0, 1, 2, 0, 1]);
        }
    }

    #[test]
    fn a_stream_is_far_ahead_past_two_blocks_and_the_slack() {
        for (blocks, slack, expected) in [(2, 0, false), (3, 0, true), (3, 300, false)] {
            let mut cache = Cache::new();
            (0..blocks).for_each(|serial| cache.put_shared((A, 100, serial), serial, false));
            assert_eq!(cache.take_shared(B, slack), None);
            assert_eq!(cache.take_shared(A, slack), Some((0, expected)));
        }
    }

    #[test]
    fn eviction_takes_what_is_old_and_then_the_oldest_until_the_rest_fits() {
        let mut cache = Cache::new();
        for serial in 0..3 {
            cache.put_ready((A, 10, 9 - serial), 2 * serial);
            cache.put_shared((A, 10, serial), 2 * serial + 1, false);
        }
        assert_eq!(cache.evict(1, 100), [0]);
        assert_eq!((cache.evict(0, 25), cache.bytes), (vec![2, 1, 3], 20));
        assert_eq!(cache.evict(u64::MAX, 100).len(), 2);
        assert!(cache.is_empty() && cache.shared_bytes == 0);
    }
}

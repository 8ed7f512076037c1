//! The dropped blocks of a pool. This is plain bookkeeping.

use std::collections::{BTreeMap, HashMap, VecDeque};

use foldhash::fast::FixedState;

use crate::driver::StreamKey;

/// Where a block is filed: its stream, its size and its serial number.
pub(super) type Label = (StreamKey, usize, u64);

/// The largest block that an allocation of this size takes, and what it gets if its size seems to
/// grow: a quarter to a half more, and half that for a large one.
pub(super) fn roomy(bytes: usize) -> usize {
    let shift = if bytes < 16 << 20 { 2 } else { 3 };
    let step = (1 << bytes.max(1).ilog2() >> shift).max(1);
    (bytes + (bytes >> shift)).next_multiple_of(step)
}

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
    /// Blocks that their stream can use again at once, by stream and size, and then by serial
    /// number. An empty list stays until an eviction, so that a warm loop does not change the map.
    ready: BTreeMap<(StreamKey, usize), VecDeque<Entry<B>>>,
    shared: HashMap<StreamKey, Shared<B>, FixedState>,
    pub shared_bytes: usize,
    pub bytes: usize,
    pub arrivals: u64,
}

impl<B> Cache<B> {
    pub fn new() -> Self {
        let (ready, shared) = Default::default();
        Self { ready, shared, shared_bytes: 0, bytes: 0, arrivals: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.ready.values().all(VecDeque::is_empty) && self.shared.is_empty()
    }

    /// Counts a block in, and returns its arrival.
    #[inline]
    fn admit(&mut self, bytes: usize) -> u64 {
        self.bytes += bytes;
        self.arrivals += 1;
        self.arrivals - 1
    }

    #[inline]
    fn dismiss(&mut self, entry: Entry<B>) -> B {
        self.bytes -= entry.label.1;
        entry.block
    }

    #[inline]
    pub fn put_ready(&mut self, label @ (key, bytes, serial): Label, block: B) {
        let arrival = self.admit(bytes);
        let list = match self.ready.get_mut(&(key, bytes)) {
            Some(list) => list,
            None => self.ready.entry((key, bytes)).or_default(),
        };
        match list.front() {
            Some(first) if first.label.2 < serial => {
                let place = list.partition_point(|it| it.label.2 < serial);
                list.insert(place, Entry { label, block, arrival })
            }
            _ => list.push_front(Entry { label, block, arrival }),
        }
    }

    /// `oldest` puts back a block that was just taken.
    pub fn put_shared(&mut self, label @ (key, bytes, _): Label, block: B, oldest: bool) {
        let entry = Entry { label, block, arrival: self.admit(bytes) };
        let new = || Shared { entries: VecDeque::new(), bytes: 0, largest: 0 };
        let shared = self.shared.entry(key).or_insert_with(new);
        (shared.bytes, shared.largest) = (shared.bytes + bytes, shared.largest.max(bytes));
        self.shared_bytes += bytes;
        if oldest { shared.entries.push_front(entry) } else { shared.entries.push_back(entry) }
    }

    /// What `pick` takes from the first list that can serve this size and has one to give.
    #[inline(always)]
    fn take_from(
        &mut self,
        (key, bytes): (StreamKey, usize),
        mut pick: impl FnMut(&mut VecDeque<Entry<B>>) -> Option<Entry<B>>,
    ) -> Option<B> {
        let entry = self.ready.get_mut(&(key, bytes)).and_then(&mut pick).or_else(|| {
            self.ready.range_mut((key, bytes)..=(key, roomy(bytes))).find_map(|(_, it)| pick(it))
        });
        entry.map(|entry| self.dismiss(entry))
    }

    /// Of the smallest ready blocks that fit and `suit`, the one with the lowest serial number.
    #[inline]
    pub fn take_ready(
        &mut self,
        key: StreamKey,
        bytes: usize,
        suits: impl Fn(&B) -> bool,
    ) -> Option<B> {
        self.take_from((key, bytes), |list| match suits(&list.front()?.block) {
            true => list.pop_front(),
            false => list.remove(list.iter().position(|entry| suits(&entry.block))?),
        })
    }

    /// Of the first `turns` ready blocks of a size that fits, the one that was dropped longest ago.
    /// Those from before the arrival `since` count as equally old, so that each run picks alike.
    /// `None` if there are fewer and all are recent, unless the pool `is_full`.
    pub fn take_in_turn(
        &mut self,
        size: (StreamKey, usize),
        (since, turns): (u64, usize),
        is_full: bool,
    ) -> Option<B> {
        self.take_from(size, |list| {
            let times = list
                .range(..turns.min(list.len()))
                .map(|it| (it.arrival + 1).saturating_sub(since));
            let (time, index, _) = times.fold((u64::MAX, 0, 0), |(least, first, at), time| {
                (least.min(time), if time < least { at } else { first }, at + 1)
            });
            (time == 0 || list.len() >= turns || is_full).then(|| list.remove(index))?
        })
    }

    /// The size for a new block: exact, unless one that was a little smaller has been dropped.
    pub fn size_for(&self, key: StreamKey, bytes: usize) -> usize {
        match self.ready.range((key, 0)..=(key, bytes)).next_back() {
            Some((&(_, below), _)) if below < bytes && roomy(below) >= bytes => roomy(bytes),
            _ => bytes,
        }
    }

    pub fn take_largest_ready(&mut self, key: StreamKey) -> Option<B> {
        loop {
            let (&(_, bytes), _) = self.ready.range((key, 0)..=(key, usize::MAX)).next_back()?;
            match self.take_ready(key, bytes, |_| true) {
                None => _ = self.ready.remove(&(key, bytes)),
                block => return block,
            }
        }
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
            let all = self.ready.values().chain(self.shared.values().map(|it| &it.entries));
            let mut sizes =
                Vec::from_iter(all.flatten().map(|entry| (entry.arrival, entry.label.1)));
            sizes.sort_unstable();
            let mut left = self.bytes;
            let last = sizes.into_iter().find(|&(_, bytes)| {
                left -= bytes;
                left <= room
            });
            cutoff = last.map_or(cutoff, |(arrival, _)| cutoff.max(arrival + 1));
        }
        let mut taken = Vec::new();
        // Returns the bytes that it took.
        let mut take_old = |list: &mut VecDeque<Entry<B>>| {
            let (old, new): (VecDeque<_>, _) = list.drain(..).partition(|it| it.arrival < cutoff);
            let bytes = old.iter().map(|entry| entry.label.1).sum::<usize>();
            *list = new;
            taken.extend(old);
            bytes
        };
        self.ready.retain(|_, list| {
            take_old(list);
            !list.is_empty()
        });
        self.shared.retain(|_, shared| {
            let bytes = take_old(&mut shared.entries);
            shared.bytes -= bytes;
            self.shared_bytes -= bytes;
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
    fn a_size_that_grows_takes_few_blocks_and_one_that_does_not_is_exact() {
        let (mut cache, mut made) = (Cache::new(), Vec::new());
        for bytes in (1000..100_000).step_by(100) {
            let block = cache.take_ready(A, bytes, |_| true).unwrap_or_else(|| {
                made.push(cache.size_for(A, bytes));
                made[made.len() - 1]
            });
            assert!((bytes..=bytes * 3 / 2).contains(&block), "{block} for {bytes}");
            cache.put_ready((A, block, 0), block);
        }
        assert!(made[0] == 1000 && made.len() < 20, "{made:?}");
        assert_eq!(cache.size_for(A, 1 << 30), 1 << 30);
    }

    #[test]
    fn blocks_take_the_same_turns_in_every_run() {
        let (mut cache, mut serials) = (Cache::new(), 0..);
        for _ in 0..3 {
            let since = cache.arrivals;
            let taken = [(); 8].map(|()| {
                let block = cache
                    .take_in_turn((A, 8), (since, 3), false)
                    .or_else(|| serials.next())
                    .unwrap();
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

//! The footprints that a thread has found, and the time that it may spend on more.
//!
//! An atomic operation would stall until the driver's last stores to the GPU have drained, so each
//! thread has a cache of its own. So would a wide load of what was just stored, so keys are hashed
//! and compared word by word.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::ptx::Footprint;

/// When the keys and the footprints pass this many words, all are forgotten.
const MOST_WORDS: usize = 1 << 19;

/// A step takes about 7 ns and a launch 3 µs, so this is a share of 1%.
const STEPS_PER_LAUNCH: isize = 4;
/// What keeping a footprint costs, in steps.
const STEPS_TO_KEEP: isize = 200;
const MOST_SAVED_STEPS: isize = 100_000;

/// A key as it is made, with its hash.
pub(super) struct Key<'a>(&'a mut Vec<u64>, u64);

impl Key<'_> {
    #[inline(always)]
    pub fn push(&mut self, word: u64) {
        self.0.push(word);
        self.1 = (self.1.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
}

#[derive(Default)]
pub(super) struct Cache {
    /// By the hashes of their keys. Of two with one hash, the later stays.
    footprints: HashMap<u64, (Box<[u64]>, Footprint)>,
    words: usize,
    /// The last key, and its hash.
    key: Vec<u64>,
    hash: u64,
    /// The steps that may be spent. The last dry run may have overdrawn them.
    credit: isize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

impl Cache {
    /// `None` while the thread ends.
    #[inline(always)]
    pub fn with<R>(run: impl FnOnce(&mut Self) -> Option<R>) -> Option<R> {
        CACHE.try_with(|cache| run(&mut *cache.try_borrow_mut().ok()?)).ok()?
    }

    /// Counts a launch of the kernel with this number, and looks up the key of its `shape`.
    #[inline(always)]
    pub fn get(&mut self, kernel: u64, shape: impl FnOnce(&mut Key)) -> Option<&Footprint> {
        self.credit = MOST_SAVED_STEPS.min(self.credit + STEPS_PER_LAUNCH);
        self.key.clear();
        let mut key = Key(&mut self.key, 0);
        key.push(kernel);
        shape(&mut key);
        self.hash = key.1;
        let (key, footprint) = self.footprints.get(&self.hash)?;
        let is_same = key.len() == self.key.len() && key.iter().zip(&self.key).all(|(a, b)| a == b);
        is_same.then_some(footprint)
    }

    /// Finds and keeps the footprint that [`get`](Self::get) has just missed. Unless it `is_free`,
    /// that needs credit.
    #[inline]
    pub fn add(&mut self, is_free: bool, find: impl FnOnce() -> Footprint) -> Option<&Footprint> {
        if !is_free && self.credit < 0 {
            return None;
        }
        let footprint = find();
        if !is_free {
            self.credit -= footprint.cost as isize + STEPS_TO_KEEP;
        }
        let words = self.key.len() + size_of_val(&*footprint.reaches) / 8;
        if self.words + words > MOST_WORDS {
            self.footprints.clear();
            self.words = 0;
        }
        self.words += words;
        let entry = (self.key.as_slice().into(), footprint);
        Some(&self.footprints.entry(self.hash).insert_entry(entry).into_mut().1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 100,000 launches of new shapes get a dry run that takes 600 steps.
    fn dry_runs(cache: &mut Cache, is_free: bool) -> usize {
        let launches = (0..100_000).filter(|&shape| {
            assert!(cache.get(0, |key| (0..9).for_each(|_| key.push(shape))).is_none());
            cache.add(is_free, || Footprint { cost: 600, ..Footprint::default() }).is_some()
        });
        launches.count()
    }

    #[test]
    fn new_shapes_get_a_fixed_share_of_the_launches() {
        assert_eq!(dry_runs(&mut Cache::default(), false), 501);
    }

    #[test]
    fn it_stays_small_however_many_shapes_there_are() {
        let mut cache = Cache::default();
        assert_eq!(dry_runs(&mut cache, true), 100_000);
        assert!(cache.footprints.len() * cache.key.len() <= MOST_WORDS);
    }
}

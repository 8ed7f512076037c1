//! The footprints that a thread has found, and the time that it may spend on more.
//!
//! Each thread has its own, since an atomic operation would stall until the driver's last stores to
//! the GPU have drained. Shapes are told apart only by their hashes, so a footprint from here can
//! let a launch pass, but is no ground to refuse one.

use std::cell::RefCell;

use foldhash::HashMap;

use crate::ptx::Footprint;

/// When the footprints pass this many bytes, all are forgotten.
const MOST_BYTES: usize = 4 << 20;

/// A step takes about 8 ns and a launch 3 µs, so this is a share of 1%.
const STEPS_PER_LAUNCH: isize = 4;
/// What setting a dry run up and keeping its result cost, in steps.
const STEPS_TO_KEEP: isize = 400;
const MOST_SAVED_STEPS: isize = 100_000;

/// Adds a word to a hash.
#[inline(always)]
pub(super) fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// One word from two, in a way that the compiler cannot turn into one load. A load of what was just
/// stored in two parts would stall too.
#[inline(always)]
pub(super) fn join(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(first ^ second)
}

/// How many launches that have passed are remembered, each in the place that its hash picks.
const PASSED: usize = 1024;

pub(super) struct Cache {
    passed: Box<[u64; PASSED]>,
    footprints: HashMap<u64, Footprint>,
    bytes: usize,
    /// The steps that may be spent. The last dry run may have overdrawn them.
    credit: isize,
}

impl Default for Cache {
    fn default() -> Self {
        Self { passed: Box::new([0; PASSED]), footprints: HashMap::default(), bytes: 0, credit: 0 }
    }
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

    /// Counts a launch, and says whether one with this hash of all its arguments has passed.
    #[inline(always)]
    pub fn has_passed(&mut self, launch: Option<u64>) -> bool {
        self.credit = MOST_SAVED_STEPS.min(self.credit + STEPS_PER_LAUNCH);
        launch.is_some_and(|hash| self.passed[hash as usize % PASSED] == hash)
    }

    #[inline(always)]
    pub fn note_passed(&mut self, launch: u64) {
        self.passed[launch as usize % PASSED] = launch;
    }

    /// Looks up the hash of a kernel and a shape.
    #[inline(always)]
    pub fn get(&self, hash: u64) -> Option<&Footprint> {
        self.footprints.get(&hash)
    }

    /// Finds and keeps a footprint. Unless it `is_free`, that needs credit.
    #[inline]
    pub fn add(
        &mut self,
        hash: u64,
        is_free: bool,
        find: impl FnOnce() -> Footprint,
    ) -> Option<&Footprint> {
        if !is_free && self.credit < 0 {
            return None;
        }
        let mut footprint = find();
        if !is_free {
            self.credit -= footprint.cost as isize + STEPS_TO_KEEP;
        }
        footprint.reaches.shrink_to_fit();
        let bytes = size_of::<Footprint>() + size_of_val(&*footprint.reaches);
        if self.bytes + bytes > MOST_BYTES {
            self.footprints.clear();
            self.bytes = 0;
        }
        self.bytes += bytes;
        Some(self.footprints.entry(hash).or_insert(footprint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 200,000 launches of new shapes get a dry run that takes 600 steps.
    fn dry_runs(cache: &mut Cache, is_free: bool) -> usize {
        let launches = (0..200_000).map(|shape| mix(mix(1, shape >> 8), shape & 255));
        let checked = launches.filter(|&hash| {
            assert!(!cache.has_passed(None) && cache.get(hash).is_none());
            cache.add(hash, is_free, || Footprint { cost: 600, ..Footprint::default() }).is_some()
        });
        checked.count()
    }

    #[test]
    fn new_shapes_get_a_fixed_share_of_the_launches() {
        assert_eq!(dry_runs(&mut Cache::default(), false), 801);
    }

    #[test]
    fn it_stays_small_however_many_shapes_there_are() {
        let mut cache = Cache::default();
        assert_eq!(dry_runs(&mut cache, true), 200_000);
        assert!(cache.footprints.len() * size_of::<Footprint>() <= MOST_BYTES);
    }
}

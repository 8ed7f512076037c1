//! The streams that keep reading all of an allocation, as they do weights.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::driver::StreamKey;

/// Further streams take the tracker's lock for each read.
const MOST_READERS: usize = 16;

#[derive(Default)]
struct Reader {
    /// 0 from the first free place on.
    key: AtomicUsize,
    /// It never goes back, even when the place changes hands.
    stamp: AtomicU64,
}

/// Each of them has waited for every write, so another read only moves its stamp, and takes no
/// lock. They are added under the tracker's lock, and removed under it for a write.
#[derive(Default)]
pub(super) struct Readers(OnceLock<Box<[Reader; MOST_READERS]>>);

impl Readers {
    /// Notes a read if the stream is one of them, and says whether it is.
    #[inline]
    pub fn stamp(&self, key: StreamKey, stamp: u64) -> bool {
        let is_it = |reader: &&Reader| reader.key.load(SeqCst) == key.0;
        let Some(reader) = self.0.get().and_then(|all| all.iter().find(is_it)) else {
            return false;
        };
        if reader.stamp.load(SeqCst) < stamp {
            reader.stamp.fetch_max(stamp, SeqCst);
        }
        // A write through a shared borrow can drain the places meanwhile. It frees a place before
        // it reads the stamp, so either it gets ours or we see that the place is gone.
        is_it(&reader)
    }

    /// Says whether there is such a place.
    pub fn add(&self, place: usize, key: StreamKey, stamp: u64) -> bool {
        let Some(reader) = self.0.get_or_init(Box::default).get(place) else { return false };
        reader.stamp.fetch_max(stamp, SeqCst);
        reader.key.store(key.0, SeqCst);
        true
    }

    /// Frees each place in turn, and gives its stamp.
    pub fn drain(&self) -> impl Iterator<Item = u64> {
        self.0.get().into_iter().flat_map(|readers| readers.iter()).map(|reader| {
            reader.key.store(0, SeqCst);
            reader.stamp.load(SeqCst)
        })
    }
}

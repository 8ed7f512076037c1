//! What a guarded runtime keeps from one launch to the next.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use super::compare::{Comparer, Comparison};
use crate::driver::deferred::RELEASES;
use crate::driver::{Current, Mapping, Relaxed, Stream, lock};
use crate::memory::logged::say;
use crate::{ErrorKind, Result};

/// The least unmapped space on each side of a mapping. It costs only addresses.
const LEAST_GAP: usize = 32 << 20;

pub(crate) struct Guard {
    /// A moved argument keeps its address modulo this, which is at least 16.
    pub alignment: u64,
    fences: Mutex<Fences>,
    warnings: Mutex<HashSet<String>>,
}

/// Whoever holds this runs the runtime's only guarded kernel, and so knows whose fault it sees.
pub(crate) struct Fences {
    comparer: Comparer,
    page: usize,
    /// Mappings that no work uses, the oldest first. Making one takes longer than most launches.
    idle: Vec<Mapping>,
    retention: usize,
}

impl Guard {
    /// It keeps `retention` bytes of idle mappings at most.
    pub fn new(
        current: Current<'_>,
        relaxed: &Relaxed,
        alignment: u64,
        retention: usize,
    ) -> Result<Self> {
        let page = current.page_size()?;
        let comparer = Comparer::new(current, relaxed, page)?;
        let fences = Mutex::new(Fences { comparer, page, idle: Vec::new(), retention });
        Ok(Self { alignment, fences, warnings: Mutex::default() })
    }

    pub fn fences(&self) -> MutexGuard<'_, Fences> {
        lock(&self.fences)
    }

    /// Says once what went unchecked.
    pub fn warn(&self, message: String) {
        if lock(&self.warnings).insert(message.clone()) {
            say(module_path!(), log::Level::Warn, &message);
        }
    }
}

impl Fences {
    /// A mapping of at least `bytes`. `None` if the device has no room for it.
    pub fn take(
        &mut self,
        current: Current<'_>,
        relaxed: &Relaxed,
        bytes: usize,
    ) -> Result<Option<Mapping>> {
        let bytes = bytes.next_multiple_of(self.page);
        if let Some(index) = self.idle.iter().rposition(|mapping| mapping.bytes == bytes) {
            return Ok(Some(self.idle.remove(index)));
        }
        let gap = bytes.max(LEAST_GAP).next_multiple_of(self.page);
        let map = || match Mapping::new(current, relaxed, bytes, gap) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(None),
            mapped => mapped.map(Some),
        };
        if let Some(mapping) = map()? {
            return Ok(Some(mapping));
        }
        self.clear();
        RELEASES.pass(Some(current.id()), None);
        map()
    }

    /// Keeps mappings that no work uses any more.
    pub fn put(&mut self, mappings: impl IntoIterator<Item = Mapping>) {
        self.idle.extend(mappings);
        let mut kept: usize = self.idle.iter().map(|mapping| mapping.bytes).sum();
        while kept > self.retention {
            kept -= self.idle.remove(0).bytes;
        }
    }

    pub fn clear(&mut self) {
        self.idle.clear();
    }

    /// Waits for the stream, and gives the first address in each range that is not as expected.
    ///
    /// # Safety
    ///
    /// The ranges and their originals stay allocated until the stream has run what this queues.
    pub unsafe fn compare(
        &mut self,
        on: Stream<'_>,
        relaxed: &Relaxed,
        comparisons: &[Comparison],
    ) -> Result<Vec<Option<u64>>> {
        // SAFETY: it needs what this function does.
        unsafe { self.comparer.run(on, relaxed, comparisons) }
    }
}

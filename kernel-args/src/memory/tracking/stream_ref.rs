//! A stream that a buffer remembers, in order to put an event on it later.

use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::CudaStream;

use crate::driver::{ContextId, Current, Deferred, Relaxed, Stream, StreamKey, lock};

type Held = Deferred<Arc<CudaStream>>;

/// We hold each stream once, so that its count shows when the user has let go of it.
static HELD: Mutex<Vec<(StreamKey, Weak<Held>)>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(crate) struct StreamRef {
    pub key: StreamKey,
    /// `None` for the default streams, which need no keeping alive.
    held: Option<Arc<Held>>,
}

impl StreamRef {
    pub const LEGACY: Self = Self { key: StreamKey::LEGACY, held: None };

    pub fn of(stream: &Arc<CudaStream>) -> Self {
        let key = StreamKey::of(stream);
        let mut all = lock(&HELD);
        Self::among(&all, key).unwrap_or_else(|| {
            let held = Arc::new(Deferred::new(ContextId::of(stream.context()), stream.clone()));
            all.retain(|(_, held)| held.strong_count() > 0);
            all.push((key, Arc::downgrade(&held)));
            Self { key, held: Some(held) }
        })
    }

    /// cudarc's traits lend a stream without its `Arc`, so only one that we hold can be remembered.
    pub fn find(stream: &CudaStream) -> Option<Self> {
        Self::among(&lock(&HELD), StreamKey::of(stream))
    }

    fn among(all: &[(StreamKey, Weak<Held>)], key: StreamKey) -> Option<Self> {
        if key.is_default() {
            return Some(Self { key, held: None });
        }
        let held = all.iter().find(|entry| entry.0 == key)?.1.upgrade()?;
        Some(Self { key, held: Some(held) })
    }

    /// A stream on which an event follows this one's work. Another thread's per-thread stream has
    /// no name here, but the legacy stream waits for it.
    pub fn stream<'a>(&'a self, current: Current<'a>) -> Stream<'a> {
        self.held.as_ref().map_or(Stream::legacy(current), |held| current.stream(held))
    }

    /// Whether its work is done and no more can come.
    pub fn is_over(&self, current: Current<'_>, relaxed: &Relaxed) -> bool {
        let abandoned = |held: &Held| Arc::strong_count(held) == 1 && Arc::weak_count(held) == 0;
        self.held.as_deref().is_some_and(abandoned)
            && matches!(self.stream(current).is_capturing(), Ok(false))
            && matches!(self.stream(current).is_idle(relaxed), Ok(true))
    }
}

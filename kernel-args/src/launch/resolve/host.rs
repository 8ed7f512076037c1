//! The copies of a resolved call's host arguments.

use smallvec::SmallVec;

use super::needs::Route;
use super::resolved::{Argument, Resolved};
use crate::Result;
use crate::driver::Relaxed;
use crate::launch::args::Place;
use crate::memory::{Arena, DeviceAllocation, Span, Way};

/// Host outputs that wait on the device to be fetched.
pub(crate) struct Outputs {
    pub spans: Vec<Span>,
    pub _memory: DeviceAllocation,
}

impl Resolved<'_, '_> {
    /// The host arguments on `route` that come down, or else those that go up.
    fn spans(&self, route: Route, down: bool) -> impl Iterator<Item = (&Place<'_>, Span)> {
        self.arguments.iter().filter_map(move |&Argument { source, address, route: taken }| {
            let (Place::Host { start, .. } | Place::Pinned { start, .. }) = source.place else {
                return None;
            };
            let travels = if down { source.direction.writes() } else { source.direction.reads() };
            let span = Span { host: start, device: address, bytes: source.bytes };
            (travels && taken == route).then_some((&source.place, span))
        })
    }

    /// Queues the copies of pinned buffers in one direction, which wait for those by themselves.
    /// Returns the large arguments in ordinary memory.
    ///
    /// # Safety
    ///
    /// The temporary memory stays allocated until the stream has run what is queued.
    pub unsafe fn copy_pinned(&self, down: bool) -> Result<SmallVec<[Span; 8]>> {
        let mut ordinary = SmallVec::new();
        for (place, span) in self.spans(Route::Temporary, down) {
            let Place::Pinned { allocation, .. } = place else {
                ordinary.push(span);
                continue;
            };
            // SAFETY: the span is the buffer and its part of the temporary memory, and a source
            // that is written is an exclusive borrow.
            unsafe { allocation.copy(self.on, span, down) }?;
        }
        Ok(ordinary)
    }

    /// Fills the host outputs, if there are any, and waits for that.
    ///
    /// # Safety
    ///
    /// The kernel is queued, `arena` is the call's, and the temporary memory is still allocated.
    pub unsafe fn download(&self, mut arena: Option<&mut Arena>) -> Result<()> {
        let first_small = self.spans(Route::Arena, true).map(|(_, span)| span.device).min();
        let large = self.spans(Route::Temporary, true).count();
        if first_small.is_none() && large == 0 {
            return Ok(());
        }
        let (on, relaxed) = (*self.on, Relaxed::enter()?);
        // SAFETY: the temporary memory is allocated, and the sources borrow the host ranges
        // exclusively.
        let ordinary = unsafe { self.copy_pinned(true) }?;
        arena.as_mut().zip(first_small).map(|(arena, first)| arena.fetch(on, first)).transpose()?;
        // SAFETY: as above.
        unsafe { self.call.kernel.memory.transfers.copy(Way::Down, on, &relaxed, &ordinary) }?;
        if first_small.is_some() || ordinary.len() < large {
            on.synchronize(&relaxed)?;
        }
        let Some(arena) = arena.filter(|_| first_small.is_some()) else { return Ok(()) };
        for (_, Span { host, device, bytes }) in self.spans(Route::Arena, true) {
            // SAFETY: the fetch has finished, and the source borrows the range exclusively.
            unsafe { host.get().copy_from_nonoverlapping(arena.fetched(device).get(), bytes) };
        }
        // SAFETY: the arena was sent before the launch, and the stream was just waited for.
        unsafe { arena.rewind() };
        Ok(())
    }
}

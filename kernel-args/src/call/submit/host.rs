//! The copies of a resolved call's host arguments.

use smallvec::SmallVec;

use crate::Result;
use crate::call::args::Place;
use crate::call::needs::Route;
use crate::call::resolve::{Argument, Resolved};
use crate::driver::Relaxed;
use crate::memory::{Arena, DeviceAllocation, Span, Way};

type Spans = SmallVec<[Span; 8]>;

/// Host outputs that wait on the device to be fetched.
pub(crate) struct Outputs {
    pub spans: Vec<Span>,
    pub _memory: DeviceAllocation,
}

impl Resolved<'_, '_> {
    /// Queues the uploads and the kernel, and fills the host outputs. With `later`, it does not
    /// wait, and lists there the outputs in ordinary memory, whose borrow could be forgotten during
    /// a copy.
    ///
    /// # Safety
    ///
    /// `arena` is the call's. It and the temporary memory are ready in the order of the stream, and
    /// stay allocated until the stream has run what this queues.
    #[inline(never)]
    pub unsafe fn run(
        &mut self,
        mut arena: Option<&mut Arena>,
        later: Option<&mut Vec<Span>>,
    ) -> Result<()> {
        let (on, transfers) = (*self.on, &self.call.memory.transfers);
        arena.iter_mut().try_for_each(|arena| arena.send(on))?;
        // SAFETY: the device memory outlives the work, and the sources borrow the host ranges.
        unsafe {
            let large = self.copy_pinned(Way::Up)?;
            if !large.is_empty() {
                transfers.copy(Way::Up, on, &Relaxed::enter()?, &large)?;
            }
            self.launch(None)?;
            match later {
                Some(later) => self.copy_pinned(Way::Down).map(|spans| later.extend(spans)),
                None => self.download(arena),
            }
        }
    }

    /// Fills the temporary memory of a captured call with its host inputs, as they are now.
    ///
    /// # Safety
    ///
    /// That memory was just allocated, under the capture.
    pub unsafe fn snapshot_inputs(&self) -> Result<()> {
        let spans = Spans::from_iter(self.spans(Route::Temporary, Way::Up).map(|(_, span)| span));
        if spans.is_empty() {
            return Ok(());
        }
        // SAFETY: the sources borrow the host ranges, and the device ranges are new.
        unsafe { self.call.memory.upload_beside_capture(self.on, &spans) }
    }

    /// The host arguments on `route` that travel this way.
    fn spans(&self, route: Route, way: Way) -> impl Iterator<Item = (&Place<'_>, Span)> {
        self.arguments.iter().filter_map(move |&Argument { source, address, route: taken }| {
            let (Place::Host { start, .. } | Place::Pinned { start, .. }) = source.place else {
                return None;
            };
            let travels =
                if way == Way::Up { source.direction.reads() } else { source.direction.writes() };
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
    unsafe fn copy_pinned(&self, way: Way) -> Result<Spans> {
        let mut ordinary = SmallVec::new();
        for (place, span) in self.spans(Route::Temporary, way) {
            let Place::Pinned { copies, .. } = place else {
                ordinary.push(span);
                continue;
            };
            // SAFETY: the span is the buffer and its part of the temporary memory, and a source
            // that is written is an exclusive borrow.
            unsafe { copies.queue(way, self.on, span) }?;
        }
        Ok(ordinary)
    }

    /// Fills the host outputs, if there are any, and waits for that.
    ///
    /// # Safety
    ///
    /// The kernel is queued, `arena` is the call's, and the temporary memory is still allocated.
    unsafe fn download(&self, mut arena: Option<&mut Arena>) -> Result<()> {
        let first_small = self.spans(Route::Arena, Way::Down).map(|(_, span)| span.device).min();
        let large = self.spans(Route::Temporary, Way::Down).count();
        if first_small.is_none() && large == 0 {
            return Ok(());
        }
        let (on, relaxed) = (*self.on, Relaxed::enter()?);
        // SAFETY: the temporary memory is allocated, and the sources borrow the host ranges
        // exclusively.
        let ordinary = unsafe { self.copy_pinned(Way::Down) }?;
        arena.as_mut().zip(first_small).map(|(arena, first)| arena.fetch(on, first)).transpose()?;
        // SAFETY: as above.
        unsafe { self.call.memory.transfers.copy(Way::Down, on, &relaxed, &ordinary) }?;
        if first_small.is_some() || ordinary.len() < large {
            on.synchronize(&relaxed)?;
        }
        let Some(arena) = arena.filter(|_| first_small.is_some()) else { return Ok(()) };
        for (_, Span { host, device, bytes }) in self.spans(Route::Arena, Way::Down) {
            // SAFETY: the fetch has finished, and the source borrows the range exclusively.
            unsafe { host.get().copy_from_nonoverlapping(arena.fetched(device).get(), bytes) };
        }
        // SAFETY: the arena was sent before the launch, and the stream was just waited for.
        unsafe { arena.rewind() };
        Ok(())
    }
}

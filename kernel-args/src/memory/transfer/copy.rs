//! Copies between ordinary host memory and the device, in the order of a stream.

use std::sync::{Arc, Mutex};

use super::route::{self, Split, Way};
use super::staging::{CHUNK_BYTES, Chunk, Staging};
use super::{nontemporal, threads};
use crate::driver::{HostPtr, OwnedStream, Relaxed, Stream, lock};
use crate::memory::sizes::DEVICE_ALIGN;
use crate::{Error, Result};

/// A host range and a device range of the same size.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub host: HostPtr,
    pub device: u64,
    pub bytes: usize,
}

impl Span {
    /// # Safety
    ///
    /// Both ranges stay valid, and the host's untouched, until the copy has run.
    pub unsafe fn queue(self, way: Way, on: Stream<'_>) -> Result<()> {
        // SAFETY: it needs what this function does.
        unsafe {
            match way {
                Way::Up => on.upload(self.device, self.host.get(), self.bytes),
                Way::Down => on.download(self.host.get(), self.device, self.bytes),
            }
        }
    }

    fn pieces(self, piece: usize) -> impl Iterator<Item = Self> + Clone {
        (0..self.bytes).step_by(piece).map(move |at| Self {
            host: self.host.plus(at),
            device: self.device + at as u64,
            bytes: piece.min(self.bytes - at),
        })
    }
}

pub(crate) struct Transfers {
    pub staging: Arc<Staging>,
    /// How many may copy at once, the caller included.
    pub threads: usize,
}

/// The pieces that nobody has taken yet, or the error that ended the transfer.
struct Pieces<I>(Mutex<Result<I, Error>>);

impl<I: Iterator<Item = Span>> Pieces<I> {
    fn next(&self) -> Option<Span> {
        lock(&self.0).as_mut().ok()?.next()
    }
}

type Next<'a> = &'a (dyn Fn() -> Option<Span> + Sync);

impl Transfers {
    /// Queues an upload, whose host ranges are free again on return, or waits for a download.
    ///
    /// # Safety
    ///
    /// The device ranges outlive the stream's work. The host ranges are valid for reading, or for
    /// a download are disjoint and valid for writing.
    pub unsafe fn copy(
        &self,
        way: Way,
        on: Stream<'_>,
        relaxed: &Relaxed,
        spans: &[Span],
    ) -> Result<()> {
        let staging = &*self.staging;
        let bytes = spans.iter().map(|span| span.bytes).sum();
        if bytes == 0 {
            return Ok(());
        }
        let route = route::pick(way, bytes, self.threads, staging.most_chunks);
        let Some(Split { piece, threads, streaming }) = route else {
            // SAFETY: the spans are valid for the direction.
            return unsafe { copy_directly(way, on, relaxed, spans) };
        };
        let count = spans.iter().map(|span| span.bytes.div_ceil(piece)).sum::<usize>();
        let chunks = match way {
            // Each thread may leave one chunk part-filled.
            Way::Up => count.div_ceil(CHUNK_BYTES / piece) + threads - 1,
            Way::Down => 2 * threads,
        };
        staging.reserve(on.current, relaxed, count.min(chunks))?;
        let pieces = Pieces(Mutex::new(Ok(spans.iter().flat_map(|span| span.pieces(piece)))));
        if threads > 1 && way == Way::Down {
            // One thread waiting for the kernel is enough.
            on.synchronize(relaxed)?;
        }
        // Only its own thread can name a per-thread stream, so the helpers get a stand-in.
        let needs_stand_in = threads > 1 && on.key().is_per_thread();
        let stand_in = needs_stand_in.then(|| OwnedStream::new(on.current)).transpose()?;
        let stand_in = stand_in.as_ref().map(|stream| stream.get(on.current));
        stand_in.map(|stand_in| stand_in.wait_stream(on)).transpose()?;
        let enter = stand_in.unwrap_or(on).for_threads();
        let share = || {
            let (on, relaxed, next) = (enter()?, &Relaxed::enter()?, &|| pieces.next());
            // SAFETY: the spans are valid for the way, and each piece goes to one thread.
            unsafe {
                match way {
                    Way::Up => upload_pieces(staging, on, relaxed, streaming, next),
                    Way::Down => download_pieces(staging, on, relaxed, next),
                }
            }
        };
        threads::run(threads - 1, &|| {
            share().unwrap_or_else(|error| *lock(&pieces.0) = Err(error))
        });
        if let Some(stand_in) = stand_in {
            on.wait_stream(stand_in).inspect_err(|_| _ = stand_in.drain())?;
        }
        lock(&pieces.0).as_ref().map(drop).map_err(Error::clone)
    }
}

/// Fills each chunk before it takes the next, so that small pieces do not use up the cap.
///
/// # Safety
///
/// Each piece is valid for an upload, and fits a chunk.
unsafe fn upload_pieces(
    staging: &Staging,
    on: Stream<'_>,
    relaxed: &Relaxed,
    streaming: bool,
    next: Next<'_>,
) -> Result<()> {
    let copy = if streaming { nontemporal::copy } else { std::ptr::copy_nonoverlapping };
    let mut upcoming = next();
    while let Some(first) = upcoming {
        let Some(chunk) = staging.take(on, relaxed)? else {
            // SAFETY: the piece is valid.
            unsafe { copy_directly(Way::Up, on, relaxed, &[first]) }?;
            upcoming = next();
            continue;
        };
        let (mut filled, mut queued) = (0, Ok(()));
        while let Some(piece) =
            upcoming.filter(|piece| queued.is_ok() && filled + piece.bytes <= CHUNK_BYTES)
        {
            let staged = chunk.start().plus(filled).get();
            // SAFETY: the range is aligned and inside the chunk, which is ours until its copies
            // have run.
            queued = unsafe {
                copy(piece.host.get(), staged, piece.bytes);
                on.upload(piece.device, staged, piece.bytes)
            };
            filled += piece.bytes.next_multiple_of(DEVICE_ALIGN);
            upcoming = next();
        }
        queued.and(staging.put_after(chunk, on))?;
    }
    Ok(())
}

/// Keeps one piece on its way while it copies out the one before.
///
/// # Safety
///
/// Each piece is valid for a download, and fits a chunk.
unsafe fn download_pieces(
    staging: &Staging,
    on: Stream<'_>,
    relaxed: &Relaxed,
    next: Next<'_>,
) -> Result<()> {
    let deliver =
        |arriving: Option<Arriving<'_>>| arriving.map_or(Ok(()), |it| it.deliver(relaxed));
    let mut arriving = None;
    while let Some(piece) = next() {
        // Waiting for a second chunk while holding one could deadlock at the cap.
        let mut chunk = if arriving.is_some() { staging.try_take(relaxed, None)? } else { None };
        if chunk.is_none() {
            deliver(arriving.take())?;
            chunk = staging.take(on, relaxed)?;
        }
        // SAFETY: the piece is valid until this returns, and fits the chunk.
        unsafe {
            match chunk {
                Some(chunk) => {
                    deliver(arriving.replace(Arriving::start(staging, on, chunk, piece)?))
                }
                None => copy_directly(Way::Down, on, relaxed, &[piece]),
            }
        }?;
    }
    deliver(arriving)
}

/// A piece on its way into a chunk.
struct Arriving<'a> {
    staging: &'a Staging,
    stream: Stream<'a>,
    chunk: Option<Chunk>,
    piece: Span,
}

impl<'a> Arriving<'a> {
    /// # Safety
    ///
    /// The piece is valid for a download while the result lives, and fits a chunk.
    unsafe fn start(
        staging: &'a Staging,
        stream: Stream<'a>,
        chunk: Chunk,
        piece: Span,
    ) -> Result<Self> {
        // SAFETY: the piece fits the chunk, which is kept until the copy has run.
        let queued = unsafe { stream.download(chunk.start().get(), piece.device, piece.bytes) };
        let recorded = queued.and_then(|()| chunk.event.record(stream));
        let arriving = Self { staging, stream, chunk: Some(chunk), piece };
        recorded.map(|()| arriving)
    }

    fn deliver(mut self, relaxed: &Relaxed) -> Result<()> {
        self.chunk.iter().try_for_each(|chunk| chunk.event.synchronize(relaxed))?;
        if let Some(chunk) = self.chunk.take() {
            let Span { host, bytes, .. } = self.piece;
            // SAFETY: the copy into the chunk has finished, and the host range is still valid.
            unsafe { host.get().copy_from_nonoverlapping(chunk.start().get(), bytes) };
            self.staging.put_idle(chunk);
        }
        Ok(())
    }
}

impl Drop for Arriving<'_> {
    fn drop(&mut self) {
        if let Some(chunk) = self.chunk.take() {
            self.staging.put_after_failure(chunk, self.stream);
        }
    }
}

/// The driver promises neither to block on ordinary memory nor not to, so this always waits.
///
/// # Safety
///
/// The spans are valid for the direction.
pub(crate) unsafe fn copy_directly(
    way: Way,
    stream: Stream<'_>,
    relaxed: &Relaxed,
    spans: &[Span],
) -> Result<()> {
    // SAFETY: the spans are valid, and the copies end before this returns.
    let queued =
        spans.iter().filter(|it| it.bytes > 0).try_for_each(|it| unsafe { it.queue(way, stream) });
    queued.and_then(|()| stream.synchronize(relaxed)).inspect_err(|_| _ = stream.drain())
}

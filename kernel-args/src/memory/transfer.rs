//! Copies between ordinary host memory and the device, in the order of a stream.

use std::sync::{Arc, Mutex};

use super::route::{self, Direction, Route};
use super::staging::{CHUNK_BYTES, Chunk, Staging};
use super::{DEVICE_ALIGN, crew};
use crate::driver::{HostPtr, OwnedStream, Relaxed, Stream, lock};
use crate::{Error, Result};

/// A host range and a device range of the same size.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub host: HostPtr,
    pub device: u64,
    pub bytes: usize,
}

impl Span {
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
    /// Queues the copies. The host ranges are free again on return. The thread is relaxed.
    ///
    /// # Safety
    ///
    /// The host ranges are valid for reading, and the device ranges outlive the stream's work.
    pub unsafe fn upload(&self, stream: Stream<'_>, spans: &[Span]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.copy(Direction::Up, stream, spans) }
    }

    /// Fills the host ranges, and waits for that. The thread is relaxed.
    ///
    /// # Safety
    ///
    /// The host ranges are valid for writing and disjoint, and the device ranges are valid.
    pub unsafe fn download(&self, stream: Stream<'_>, spans: &[Span]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.copy(Direction::Down, stream, spans) }
    }

    unsafe fn copy(&self, direction: Direction, stream: Stream<'_>, spans: &[Span]) -> Result<()> {
        let bytes = spans.iter().map(|span| span.bytes).sum();
        if bytes == 0 {
            return Ok(());
        }
        let Some(Route { piece, threads, streaming }) =
            route::pick(direction, bytes, self.threads, self.staging.most_chunks)
        else {
            // SAFETY: as the caller promises.
            return unsafe { copy_directly(direction, stream, spans) };
        };
        let pieces = spans.iter().flat_map(|span| span.pieces(piece));
        let count = spans.iter().map(|span| span.bytes.div_ceil(piece)).sum::<usize>();
        self.staging.reserve(count.min(match direction {
            // Each thread may leave one chunk part-filled.
            Direction::Up => count.div_ceil(CHUNK_BYTES / piece) + threads - 1,
            Direction::Down => 2 * threads,
        }))?;
        let pieces = Pieces(Mutex::new(Ok(pieces)));

        let work = |stream: Stream<'_>| {
            // SAFETY: as the caller promises, and each piece goes to one thread.
            let share = || unsafe {
                match direction {
                    Direction::Up => self.upload_pieces(stream, streaming, &|| pieces.next()),
                    Direction::Down => self.download_pieces(stream, &|| pieces.next()),
                }
            };
            if let Err(error) =
                stream.device.enter().and(Relaxed::enter()).and_then(|_relaxed| share())
            {
                *lock(&pieces.0) = Err(error);
            }
        };
        if threads > 1 && direction == Direction::Down {
            // One thread waiting for the kernel is enough.
            stream.synchronize()?;
        }
        if threads > 1 && stream.key().is_per_thread() {
            // Only its own thread can name that stream, so the helpers get a stand-in.
            let stand_in = OwnedStream::new(stream.device)?;
            stand_in.get().follow(stream)?;
            crew::run(threads - 1, &|| work(stand_in.get()));
            stream.follow(stand_in.get()).inspect_err(|_| _ = stand_in.get().settle())?;
        } else {
            crew::run(threads - 1, &|| work(stream));
        }
        lock(&pieces.0).as_ref().map(drop).map_err(Error::clone)
    }

    /// Fills each chunk before it takes the next, so that small pieces do not use up the cap.
    unsafe fn upload_pieces(
        &self,
        stream: Stream<'_>,
        streaming: bool,
        next: Next<'_>,
    ) -> Result<()> {
        let copy = if streaming { super::streaming::copy } else { std::ptr::copy_nonoverlapping };
        let mut upcoming = next();
        while let Some(first) = upcoming {
            let Some(chunk) = self.staging.take()? else {
                // SAFETY: as the caller promises.
                unsafe { copy_directly(Direction::Up, stream, &[first]) }?;
                upcoming = next();
                continue;
            };
            let (mut filled, mut queued) = (0, Ok(()));
            while let Some(piece) =
                upcoming.filter(|piece| queued.is_ok() && filled + piece.bytes <= CHUNK_BYTES)
            {
                let staged = chunk.start().plus(filled).get();
                // SAFETY: the range is aligned and inside the chunk, which is ours until its
                // copies have run.
                queued = unsafe {
                    copy(piece.host.get(), staged, piece.bytes);
                    stream.upload(piece.device, staged, piece.bytes)
                };
                filled += piece.bytes.next_multiple_of(DEVICE_ALIGN);
                upcoming = next();
            }
            queued.and(self.staging.put_after(chunk, stream))?;
        }
        Ok(())
    }

    /// Keeps one piece on its way while it copies out the one before.
    unsafe fn download_pieces(&self, stream: Stream<'_>, next: Next<'_>) -> Result<()> {
        let mut arriving: Option<Arriving<'_>> = None;
        while let Some(piece) = next() {
            // Waiting for a second chunk while holding one could deadlock at the cap.
            let mut chunk = if arriving.is_some() { self.staging.try_take()? } else { None };
            if chunk.is_none() {
                // SAFETY: as the caller promises.
                arriving.take().map(|earlier| unsafe { earlier.deliver() }).transpose()?;
                chunk = self.staging.take()?;
            }
            let Some(chunk) = chunk else {
                // SAFETY: as the caller promises.
                unsafe { copy_directly(Direction::Down, stream, &[piece]) }?;
                continue;
            };
            // SAFETY: as the caller promises.
            unsafe {
                let started = Arriving::start(&self.staging, stream, chunk, piece)?;
                arriving.replace(started).map(|earlier| earlier.deliver()).transpose()?;
            }
        }
        // SAFETY: as the caller promises.
        arriving.map_or(Ok(()), |last| unsafe { last.deliver() })
    }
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
    /// The piece's device range is valid, and fits a chunk.
    unsafe fn start(
        staging: &'a Staging,
        stream: Stream<'a>,
        chunk: Chunk,
        piece: Span,
    ) -> Result<Self> {
        // SAFETY: as the caller promises, and the chunk is kept until the copy has run.
        let queued = unsafe { stream.download(chunk.start().get(), piece.device, piece.bytes) };
        let recorded = queued.and_then(|()| chunk.event.record(stream));
        let arriving = Self { staging, stream, chunk: Some(chunk), piece };
        recorded.map(|()| arriving)
    }

    /// # Safety
    ///
    /// The piece's host range is valid for writing.
    unsafe fn deliver(mut self) -> Result<()> {
        self.chunk.iter().try_for_each(|chunk| chunk.event.synchronize())?;
        if let Some(chunk) = self.chunk.take() {
            // SAFETY: the copy into the chunk has finished, and the caller vouches for the rest.
            unsafe {
                self.piece
                    .host
                    .get()
                    .copy_from_nonoverlapping(chunk.start().get(), self.piece.bytes)
            };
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
unsafe fn copy_directly(direction: Direction, stream: Stream<'_>, spans: &[Span]) -> Result<()> {
    // SAFETY: as the caller promises, and the copies end before this returns.
    let queued = spans.iter().filter(|span| span.bytes > 0).try_for_each(|span| unsafe {
        match direction {
            Direction::Up => stream.upload(span.device, span.host.get(), span.bytes),
            Direction::Down => stream.download(span.host.get(), span.device, span.bytes),
        }
    });
    queued.and_then(|()| stream.synchronize()).inspect_err(|_| _ = stream.settle())
}

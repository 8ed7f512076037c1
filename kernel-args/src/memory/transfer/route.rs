//! Picks how a transfer travels, from its size. The guide's `performance.md` has the measurements.

use super::staging::CHUNK_BYTES;

/// Less than this does not pay for waking any thread.
const LEAST_SHARED: usize = 1 << 20;
/// What pays for one of the first eight threads. Later ones need twice as much.
const LEAST_PER_THREAD: usize = 256 << 10;
const SMALLEST_PIECE: usize = 128 << 10;
/// More than this many get in each other's way inside the driver.
const FEW_THREADS: usize = 4;
/// Past this size, the driver's own staging beats a single thread of ours on the way down.
const LONGEST_LONE_DOWNLOAD: usize = 4 << 20;
/// From this size on, many threads keep their chunks in the cache, which spares the memory bus.
const LONG_UPLOAD: usize = 64 << 20;

/// To the device, or from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Up,
    Down,
}

/// A transfer in pieces through pinned chunks, so that host copies overlap those over the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    pub piece: usize,
    pub threads: usize,
    /// Whether an upload writes its chunks past the CPU's cache.
    pub streaming: bool,
}

/// `threads` counts the caller, and `chunks` is the cap on staging. `None` leaves the copy to the
/// driver, and has to wait for it.
pub(crate) fn pick(way: Way, bytes: usize, threads: usize, chunks: usize) -> Option<Split> {
    let shares = if bytes < LEAST_SHARED { 1 } else { bytes / LEAST_PER_THREAD };
    let threads = threads.min(chunks / 2).min(shares.min(8).max(shares / 2)).max(1);
    if chunks == 0 || (way == Way::Down && threads == 1 && bytes > LONGEST_LONE_DOWNLOAD) {
        return None;
    }
    // A few threads need several pieces each to overlap anything. Many overlap each other.
    let pieces = if threads < FEW_THREADS { 2 * threads } else { threads };
    let piece = (bytes / pieces).next_power_of_two().clamp(SMALLEST_PIECE, CHUNK_BYTES);
    Some(Split {
        piece,
        threads,
        streaming: bytes > SMALLEST_PIECE && (threads <= FEW_THREADS || bytes < LONG_UPLOAD),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_is_staged_within_the_chunk_the_threads_and_the_cap() {
        for shift in 0..40 {
            for (most_threads, chunks) in [(0, 64), (1, 1), (2, 64), (16, 4), (16, 64)] {
                let route = pick(Way::Up, 1 << shift, most_threads, chunks).unwrap();
                assert!((1..=CHUNK_BYTES).contains(&route.piece));
                assert!((1..=most_threads.min(chunks).max(1)).contains(&route.threads));
            }
            assert_eq!(pick(Way::Up, 1 << shift, 16, 0), None);
        }
    }
}

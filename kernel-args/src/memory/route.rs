//! Picks how a transfer travels, from its size. `docs/performance.md` has the sweep behind this.

use super::staging::CHUNK_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// The driver copies from or to ordinary memory, and we wait for it.
    Direct,
    /// Pieces pass through pinned chunks, so that host copies overlap transfers.
    Staged { piece: usize, threads: usize },
}

pub(crate) fn knob(name: &str, default: usize) -> usize {
    static ALL: std::sync::OnceLock<Vec<(String, usize)>> = std::sync::OnceLock::new();
    let all = ALL.get_or_init(|| {
        std::env::vars()
            .filter(|v| v.0.starts_with("KA_"))
            .map(|(k, v)| (k, v.parse().unwrap()))
            .collect()
    });
    all.iter().find(|v| v.0 == name).map_or(default, |v| v.1 << 10)
}

/// `threads` counts the caller. `chunks` is the cap on staging.
pub(super) fn pick(direction: Direction, bytes: usize, threads: usize, chunks: usize) -> Route {
    let threads = threads.min(chunks / 2).min(bytes / knob("KA_PER_THREAD", 512 << 10)).max(1);
    // The driver's own staging beats one thread of ours on a long download.
    if chunks == 0
        || (direction == Direction::Down && threads == 1 && bytes > knob("KA_DIRECT_DOWN", 4 << 20))
    {
        return Route::Direct;
    }
    let piece = (bytes / (4 * threads))
        .next_power_of_two()
        .clamp(knob("KA_MIN_PIECE", 128 << 10), knob("KA_MAX_PIECE", CHUNK_BYTES));
    Route::Staged { piece, threads }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_stays_within_the_chunk_the_threads_and_the_cap() {
        for shift in 0..40 {
            for (most_threads, chunks) in [(0, 64), (1, 1), (2, 64), (16, 4), (16, 64)] {
                let Route::Staged { piece, threads } =
                    pick(Direction::Up, 1 << shift, most_threads, chunks)
                else {
                    panic!("an upload that can be staged is: it must not wait for the stream");
                };
                assert!((1..=CHUNK_BYTES).contains(&piece));
                assert!((1..=most_threads.min(chunks).max(1)).contains(&threads));
            }
            assert_eq!(pick(Direction::Up, 1 << shift, 16, 0), Route::Direct);
        }
    }
}

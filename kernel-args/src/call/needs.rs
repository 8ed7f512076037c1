//! Where each pointer argument of a call will be on the device.

use smallvec::SmallVec;

use super::args::{Direction, Place};
use super::packed::Call;
use crate::memory::{DEVICE_ALIGN, SMALL_BYTES};
use crate::{Error, ErrorKind, Result};

/// Past this size, caching an input that is new costs a noticeable part of sending it. That comes
/// sooner for a launch that makes a copy anyway.
pub(crate) const LARGEST_CACHED: usize = 16 << 10;

/// Which small host arguments go through the stream's arena.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InArena {
    None,
    Inputs,
    All,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// It is on the device already, or it is empty.
    InPlace,
    Arena,
    /// It shares one temporary allocation with the others of its launch.
    Temporary,
}

pub(crate) struct Needs {
    pub(super) routes: SmallVec<[Route; 32]>,
    pub arena_bytes: usize,
    pub temporary_bytes: usize,
    /// The part of the temporary allocation, at its start, that must be zero.
    pub(super) zeroed_bytes: usize,
}

impl Needs {
    /// Refuses buffers of another context and sizes that overflow, before anything is queued.
    #[inline]
    pub fn of(call: &Call<'_>, in_arena: InArena) -> Result<Self> {
        let (mut routes, mut arena_bytes) = (SmallVec::new(), 0);
        let (mut temporary_bytes, mut zeroed_bytes) = (0usize, 0);
        for pointer in call.pointers {
            let (source, blame) = (pointer.source, |error| call.blame(pointer, error));
            let padded = source.bytes.checked_next_multiple_of(DEVICE_ALIGN).unwrap_or(usize::MAX);
            let suits_arena = matches!(source.place, Place::Host { .. })
                && padded <= SMALL_BYTES - arena_bytes
                && (in_arena == InArena::All
                    || (in_arena == InArena::Inputs && source.direction == Direction::In));
            routes.push(if let Some(context) = source.context() {
                call.memory.context().require(context, "the buffer").map_err(blame)?;
                Route::InPlace
            } else if padded == 0 {
                Route::InPlace
            } else if suits_arena {
                arena_bytes += padded;
                Route::Arena
            } else {
                temporary_bytes = temporary_bytes.saturating_add(padded);
                isize::try_from(temporary_bytes).map_err(|_| blame(too_large()))?;
                zeroed_bytes += if source.is_zeroed() { padded } else { 0 };
                Route::Temporary
            });
        }
        Ok(Self { routes, arena_bytes, temporary_bytes, zeroed_bytes })
    }

    /// Whether a host argument has to be copied by itself.
    pub fn copies(&self, call: &Call<'_>) -> bool {
        let mut routes = call.pointers.iter().zip(&self.routes);
        routes.any(|(pointer, &route)| route == Route::Temporary && pointer.source.is_on_host())
    }
}

fn too_large() -> Error {
    let message = format!("the launch needs more than {} bytes of device memory", isize::MAX);
    Error::new(ErrorKind::InvalidValue, message)
}

//! Making a stream, a capture or the host wait for a use.

use super::timeline::Timeline;
use crate::driver::{Capture, Current, RawEvent, Relaxed, Stream, StreamKey};
use crate::{Error, ErrorKind, Result};

/// The party that has to wait.
#[derive(Clone, Copy)]
pub(crate) enum Waiter<'a> {
    Stream(Stream<'a>),
    /// A capture may not wait for outside events, so the host does that in its place.
    Capture(Stream<'a>, Capture),
    /// A step for the stream, of the scope at this address, whose own marks it need not heed.
    Step(Stream<'a>, usize),
    Host(Current<'a>),
}

impl<'a> Waiter<'a> {
    #[inline]
    pub fn on(stream: Stream<'a>, capture: Option<Capture>) -> Self {
        capture.map_or(Self::Stream(stream), |capture| Self::Capture(stream, capture))
    }

    /// The stream whose earlier uses need no wait.
    #[inline]
    pub(super) fn key(self) -> Option<StreamKey> {
        match self {
            Self::Stream(stream) | Self::Capture(stream, _) | Self::Step(stream, _) => {
                Some(stream.key())
            }
            Self::Host(_) => None,
        }
    }

    #[inline]
    pub(super) fn scope(self) -> Option<usize> {
        if let Self::Step(_, scope) = self { Some(scope) } else { None }
    }

    pub(super) fn current(self) -> Current<'a> {
        match self {
            Self::Stream(stream) | Self::Capture(stream, _) | Self::Step(stream, _) => {
                stream.current
            }
            Self::Host(current) => current,
        }
    }

    /// The event may be of another context, so a fault that the host meets there is not latched.
    pub(super) fn wait_event(self, event: &RawEvent) -> Result<()> {
        match self {
            Self::Stream(stream) | Self::Step(stream, _) => stream.wait_event(event),
            Self::Capture(..) | Self::Host(_) => event.synchronize(&Relaxed::enter()?),
        }
    }

    /// Waits for the use with `stamp` on `other`. `own` is the waiter's timeline, if it has one.
    pub(super) fn wait(self, own: Option<&Timeline>, other: &Timeline, stamp: u64) -> Result<()> {
        let (current, _relaxed) = (self.current(), Relaxed::enter()?);
        match (other.point_after(current, stamp)?, self) {
            (Some(point), _) => {
                self.wait_event(&point.event).map_err(|error| current.latch(error))?;
                own.inspect(|own| own.note_wait(other, point.tick));
                Ok(())
            }
            (None, Self::Capture(on, capture))
                if other.stream(current).capture()? == Some(capture) =>
            {
                on.wait_stream(other.stream(current))
            }
            (None, _) => Err(out_of_reach()),
        }
    }
}

#[cold]
fn out_of_reach() -> Error {
    let message = "the buffer was last used on a stream that is capturing now, so this use cannot \
                   wait for that one: use the buffer on this stream before the capture begins";
    Error::new(ErrorKind::Capture, message)
}

//! Living beside stream capture, on this thread and on others.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

use super::api::call;
use super::event::RawEvent;
use super::lock::lock;
use super::status;
use super::stream::Stream;
use super::sys::Handle;
use crate::{Error, ErrorKind, Result};

// From `CUstreamCaptureStatus`.
const NONE: c_int = 0;
const ACTIVE: c_int = 1;

/// A capture in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Capture {
    id: u64,
    graph: Handle,
}

impl Stream<'_> {
    #[inline(always)]
    pub fn is_capturing(self) -> Result<bool> {
        let mut state = NONE;
        // SAFETY: the stream is alive and the out-pointer is valid.
        match unsafe { call!(self, cuStreamIsCapturing(self.handle, &mut state)) } {
            Ok(()) => Ok(state != NONE),
            // The legacy stream is out of bounds while a blocking stream captures.
            Err(error) if error.driver_code() == Some(status::STREAM_CAPTURE_IMPLICIT) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Refuses `what` if the stream is capturing.
    pub fn refuse_capture(self, what: &str) -> Result<()> {
        if self.is_capturing()? {
            let message = format!("{what} cannot be captured: do it before the capture begins");
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn capture(self) -> Result<Option<Capture>> {
        if self.is_capturing()? { self.capture_info() } else { Ok(None) }
    }

    #[cold]
    fn capture_info(self) -> Result<Option<Capture>> {
        let (mut state, mut capture) = (NONE, Capture { id: 0, graph: Handle::default() });
        let (Capture { id, graph }, nodes, count) = (&mut capture, null_mut(), null_mut());
        // SAFETY: the stream is alive, and the out-pointers are valid or optional.
        unsafe {
            call!(self, cuStreamGetCaptureInfo_v2(self.handle, &mut state, id, graph, nodes, count))
        }?;
        if state != NONE && state != ACTIVE {
            let message = "an earlier error has spoiled the stream's capture";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok((state == ACTIVE).then_some(capture))
    }

    /// Records `event` on a stream on which another thread may begin a capture at any time. Says
    /// `false` while it captures: earlier work is out of reach until that ends.
    pub fn record_unless_capturing(self, event: &RawEvent) -> Result<bool> {
        if self.is_capturing()? {
            return Ok(false);
        }
        // Recording inside a capture is harmless; only using that event would spoil it. The legacy
        // stream has no such way out of a race with a blocking stream's capture.
        event.record(self)?;
        Ok(!self.is_capturing()?)
    }

    /// Keeps `value` until the captured graph, its copies and all their replays are gone. Dropping
    /// it must not call the driver.
    pub fn keep_for(self, capture: Capture, value: Box<dyn Any + Send>) -> Result<()> {
        const NO_DESTRUCTOR_SYNC: u32 = 1;
        const MOVE: u32 = 1;
        /// # Safety
        ///
        /// `value` is the box made below, and has no other owner.
        unsafe extern "system" fn destroy(value: *mut c_void) {
            // SAFETY: the box is ours, and of this type.
            drop(unsafe { Box::from_raw(value.cast::<Box<dyn Any + Send>>()) });
        }
        let value = Box::into_raw(Box::new(value)).cast();
        // Calls on one graph must take turns, and several threads may be in one capture.
        static TURN: Mutex<()> = Mutex::new(());
        let (mut object, _turn) = (Handle::default(), lock(&TURN));
        // SAFETY: the box has one owner at a time: this function, then the object, whose one
        // reference moves to the graph or is released. The graph lives while the stream captures.
        unsafe {
            call!(self, cuUserObjectCreate(&mut object, value, destroy, 1, NO_DESTRUCTOR_SYNC))
                .inspect_err(|_| destroy(value))?;
            call!(self, cuGraphRetainUserObject(capture.graph, object, 1, MOVE))
                .inspect_err(|_| _ = call!(self, cuUserObjectRelease(object, 1)))
        }
    }
}

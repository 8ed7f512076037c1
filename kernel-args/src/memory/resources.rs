//! The memory of one runtime.

use std::sync::Arc;

use super::device::{HasPool, Pool};
use super::fenced::Guard;
use super::host::Copies;
use super::logged::LaunchLog;
use super::transfer::{Arenas, SMALL_BYTES, Span, Transfers, Way, copy_directly};
use crate::Result;
use crate::driver::{Context, LastDrop, Relaxed, UpdateKernel, UserStream};

pub(crate) struct Memory {
    pub pool: Arc<Pool>,
    pub transfers: Transfers,
    pub arenas: Arenas,
    pub update_kernel: Option<Arc<UpdateKernel>>,
    /// Only in guard mode.
    pub guard: Option<Box<Guard>>,
    pub log: Option<Box<LaunchLog>>,
    /// It has a guard or a log. One test of this is all that they cost a launch while they are off.
    pub is_watched: bool,
    /// A launch that would leave this memory is only logged.
    pub logs_findings: bool,
    pub _last_drop: Arc<LastDrop>,
}

impl HasPool for Arc<Memory> {
    #[inline]
    fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }
}

impl Memory {
    #[inline]
    pub fn context(&self) -> &Arc<Context> {
        &self.pool.context
    }

    /// Fills memory that was allocated under a capture, outside that capture, and waits for that.
    ///
    /// # Safety
    ///
    /// The host ranges are valid for reading, and the device ranges are allocated and have no uses.
    pub unsafe fn upload_beside_capture(&self, on: UserStream<'_>, spans: &[Span]) -> Result<()> {
        // SAFETY: the spans are valid.
        unsafe {
            copy_directly(Way::Up, self.pool.side_stream(on.current), &Relaxed::enter()?, spans)
        }
    }

    /// Queues an upload, whose host range is free again on return, or waits for a download.
    ///
    /// # Safety
    ///
    /// The device range outlives the stream's work. The host range is valid for reading, or for a
    /// download is borrowed exclusively and valid for writing.
    pub unsafe fn copy(&self, way: Way, on: UserStream<'_>, span: Span) -> Result<()> {
        // SAFETY: every route gets a valid span. A pinned buffer is uploaded in place only if the
        // host must wait for that before it writes again.
        unsafe {
            match Copies::around(span) {
                Some((_, span)) if way == Way::Down => {
                    return copy_directly(way, *on, &Relaxed::enter()?, &[span]);
                }
                Some((pinned, span)) if pinned.can_outlast_slice() => {
                    return pinned.queue(way, on, span);
                }
                _ => {}
            }
            if span.bytes <= SMALL_BYTES
                && let Some(mut arena) = self.arenas.take_for_copy(on, span.bytes)?
            {
                return arena.copy(way, *on, span);
            }
            self.transfers.copy(way, *on, &Relaxed::enter()?, &[span])
        }
    }
}

//! Turns the zeroing, copies and uploads of buffers into steps.

use super::recorder::Recorder;
use crate::Result;
use crate::driver::{HostPtr, UserStream};
use crate::launch::resolve::LARGEST_CACHED;
use crate::memory::{DEVICE_ALIGN, MemoryScope, Region, Reuse};

impl MemoryScope for Recorder {
    fn flush(&self) -> Result<()> {
        self.flush()
    }

    fn zero(&self, on: UserStream<'_>, to: Region<'_>) -> Result<()> {
        to.wait(self.waiter(on), true)?;
        let mut state = self.state()?;
        state.touch(to.allocation, to.access(true));
        state.plan.push_zero(to.address, to.bytes);
        self.flush_if_full(&mut state)
    }

    fn copy(&self, on: UserStream<'_>, to: Region<'_>, from: Region<'_>) -> Result<()> {
        let uses = [(to, true), (from, false)];
        uses.iter().try_for_each(|(region, writes)| region.wait(self.waiter(on), *writes))?;
        let mut state = self.state()?;
        uses.iter()
            .for_each(|(region, writes)| state.touch(region.allocation, region.access(*writes)));
        state.plan.push_copy(to.address, from.address, to.bytes);
        self.flush_if_full(&mut state)
    }

    unsafe fn upload(
        &self,
        on: UserStream<'_>,
        to: Region<'_>,
        host: HostPtr,
        dense: bool,
    ) -> Result<bool> {
        to.wait(self.waiter(on), true)?;
        let (bytes, room) = (to.bytes, to.bytes.next_multiple_of(DEVICE_ALIGN));
        let Some(mut state) = self.state_with_room(on, room)? else { return Ok(false) };
        let arena = state.memory.arenas.last_mut().expect("it has room");
        // SAFETY: the host range is valid for reading, and dense bytes are all initialised.
        let from = unsafe {
            match dense && bytes <= LARGEST_CACHED {
                true => arena.put_cached(std::slice::from_raw_parts(host.get(), bytes)),
                false => arena.put(host, bytes),
            }
        };
        state.touch(to.allocation, to.access(true));
        state.plan.push_copy(to.address, from, bytes);
        self.flush_if_full(&mut state).map(|()| true)
    }

    fn reuse(&self) -> Reuse {
        self.reuse()
    }
}

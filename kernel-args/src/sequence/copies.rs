//! Turns the zeroing, copies and uploads of buffers into steps.

use super::recorder::Recorder;
use super::steps::Step;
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
        let touch = state.touch(to.allocation, to.access(true), on);
        self.push(&mut state, Step::Zero { to: to.address, bytes: to.bytes }, &[touch])
    }

    fn copy(&self, on: UserStream<'_>, to: Region<'_>, from: Region<'_>) -> Result<()> {
        let uses = [(to, true), (from, false)];
        uses.iter().try_for_each(|(region, writes)| region.wait(self.waiter(on), *writes))?;
        let mut state = self.state()?;
        let touches =
            uses.map(|(region, writes)| state.touch(region.allocation, region.access(writes), on));
        self.push(
            &mut state,
            Step::Copy { to: to.address, from: from.address, bytes: to.bytes },
            &touches,
        )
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
        let touch = state.touch(to.allocation, to.access(true), on);
        self.push(&mut state, Step::Copy { to: to.address, from, bytes }, &[touch]).map(|()| true)
    }

    fn reuse(&self) -> Reuse {
        self.reuse()
    }
}

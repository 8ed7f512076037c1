//! Blocks of device and pinned memory, and copies between them.

use std::alloc::{self, Layout};

use crate::entry::thread_id;
use crate::report::{DEVICE_MEMORY, OUT_OF_MEMORY};
use crate::state::{Driver, Handle, INVALID_VALUE, Status};
use crate::work::{Direction, Work};

const PORTABLE: u32 = 1;
pub const WRITE_COMBINED: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// From the pool with this handle, or 0 for the device's default pool.
    #[cfg_attr(not(feature = "current"), allow(dead_code))]
    Pooled(Handle),
    /// Of an allocation node.
    #[cfg_attr(not(feature = "current"), allow(dead_code))]
    OfGraph,
    /// With these flags.
    Pinned(u32),
    Registered,
    /// Inside a reservation, which owns the bytes.
    Mapped,
}

impl Kind {
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Plain | Self::Pooled(_) | Self::OfGraph | Self::Mapped)
    }
}

pub struct Block {
    pub device: usize,
    pub kind: Kind,
    pub bytes: usize,
    /// Whether its stream has reached the allocation, or access to the mapping was granted.
    pub ready: bool,
    /// Whether a free is queued.
    pub freed: bool,
    address: usize,
    queued_uses: usize,
}

/// A call that stalls the whole context.
pub struct Stall {
    pub thread: usize,
    pub while_held: bool,
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, 256).unwrap()
}

impl Drop for Block {
    fn drop(&mut self) {
        if !matches!(self.kind, Kind::Registered | Kind::Mapped) {
            // SAFETY: `allocate` made it with this layout.
            unsafe { alloc::dealloc(self.address as *mut u8, layout(self.bytes)) }
        }
    }
}

impl Driver {
    pub fn room(&self, device: usize) -> usize {
        let blocks = self.blocks.values().filter(|b| b.device == device && b.kind.is_on_device());
        let pools = self.pools.0.values().filter(|(owner, _)| *owner == device);
        let taken = blocks.map(|block| block.bytes).chain(pools.map(|(_, pool)| pool.idle));
        DEVICE_MEMORY - taken.sum::<usize>()
    }

    pub fn allocate(&mut self, device: usize, kind: Kind, bytes: usize) -> Status<usize> {
        assert!(bytes > 0, "an allocation of no bytes");
        // The host can pin as much at once as the device has.
        if bytes > if kind.is_on_device() { self.room(device) } else { DEVICE_MEMORY } {
            self.traffic.refusals += 1;
            return Err(OUT_OF_MEMORY);
        }
        // SAFETY: the layout has a size, and the write stays within it.
        let address = unsafe {
            let start = alloc::alloc(layout(bytes));
            assert!(!start.is_null());
            // New memory is not zero. Dirtying its start shows that, and keeps large blocks cheap.
            start.write_bytes(0xA5, bytes.min(16 << 10));
            start as usize
        };
        self.insert(device, kind, address, bytes);
        Ok(address)
    }

    pub fn insert(&mut self, device: usize, kind: Kind, address: usize, bytes: usize) {
        let ready = !matches!(kind, Kind::Pooled(_) | Kind::OfGraph | Kind::Mapped);
        let block = Block { device, kind, bytes, ready, freed: false, address, queued_uses: 0 };
        self.blocks.insert(address, block);
    }

    /// Notes the call that frees a block.
    pub fn begin_free(&mut self, address: usize, made_it: fn(Kind) -> bool) {
        let block = self.blocks.get_mut(&address).filter(|block| !block.freed);
        let block = block.expect("a double free, or a free of no block");
        assert!(made_it(block.kind), "a free by the wrong allocator, of {:?}", block.kind);
        block.freed = true;
    }

    pub fn end_free(&mut self, address: usize) -> Block {
        let block = self.blocks.remove(&address).unwrap();
        assert!(block.queued_uses == 0, "a free of memory in flight: {:?}", block.kind);
        block
    }

    /// No free is promised to wait for anything.
    pub fn free_now(&mut self, address: usize, made_it: fn(Kind) -> bool) -> Status {
        self.check_capture_mode()?;
        self.begin_free(address, made_it);
        self.end_free(address);
        Ok(())
    }

    /// The real driver waits for every running kernel here, and holds up all other threads.
    fn free_pinned(&mut self, device: usize, address: usize, made_it: fn(Kind) -> bool) -> Status {
        self.free_now(address, made_it)?;
        self.stalls.push(Stall { thread: thread_id(), while_held: self.is_held(device) });
        self.outwait_gate_kernels(device);
        Ok(())
    }

    pub fn containing(&self, address: usize) -> Option<&Block> {
        let (start, block) = self.blocks.range(..=address).next_back()?;
        (address < start + block.bytes).then_some(block)
    }

    pub fn is_device_range(&self, address: usize, bytes: usize) -> bool {
        let holds = |b: &Block| b.kind.is_on_device() && address + bytes <= b.address + b.bytes;
        self.containing(address).is_some_and(holds)
    }

    pub fn check_device_range(&self, address: usize, bytes: usize) {
        let block = self.containing(address).filter(|block| block.kind.is_on_device());
        let block = block.expect("a use after free, or of no device memory");
        assert!(address + bytes <= block.address + block.bytes, "a use past the end of a block");
    }

    /// Notes queued work on the block around `address`, and returns its start.
    pub fn begin_use(&mut self, address: usize) -> Option<usize> {
        let start = self.containing(address)?.address;
        let block = self.blocks.get_mut(&start)?;
        assert!(!block.freed, "a use after free");
        block.queued_uses += 1;
        Some(start)
    }

    pub fn end_use(&mut self, start: usize) {
        let block = self.blocks.get_mut(&start).unwrap();
        assert!(block.ready, "a use that is not ordered after its allocation");
        block.queued_uses -= 1;
    }

    fn check_copy(&self, host: usize, device: usize, bytes: usize) {
        self.check_device_range(device, bytes);
        let holds = |b: &Block| !b.kind.is_on_device() && host + bytes <= b.address + b.bytes;
        assert!(self.containing(host).is_none_or(holds), "a copy outside its pinned block");
    }

    /// Checks the memory of a copy or a fill. A kernel's is checked as it runs.
    pub fn check_ranges(&self, work: &Work) {
        match *work {
            Work::Copy { to, from, bytes, direction } => match direction {
                Direction::Up => self.check_copy(from, to, bytes),
                Direction::Down => self.check_copy(to, from, bytes),
                Direction::Within => {
                    assert!(to.abs_diff(from) >= bytes, "a copy between ranges that overlap");
                    [to, from].into_iter().for_each(|at| self.check_device_range(at, bytes));
                }
            },
            Work::Fill { to, bytes, .. } => self.check_device_range(to, bytes),
            _ => {}
        }
    }
}

in_context!(
    fn cuMemAlloc_v2(driver: _, device: _, address: &mut usize, bytes: usize) {
        driver.check_capture_mode()?;
        *address = driver.allocate(device, Kind::Plain, bytes)?;
    }

    fn cuMemFree_v2(driver: _, _: _, address: usize) {
        driver.free_now(address, |kind| kind == Kind::Plain)?;
    }

    fn cuMemHostAlloc(driver: _, device: _, address: &mut usize, bytes: usize, flags: u32) {
        assert!(flags & PORTABLE != 0, "pinned memory that other devices cannot use");
        driver.check_capture_mode()?;
        *address = driver.allocate(device, Kind::Pinned(flags), bytes)?;
    }

    fn cuMemFreeHost(driver: _, device: _, address: usize) {
        driver.free_pinned(device, address, |kind| matches!(kind, Kind::Pinned(_)))?;
    }

    fn cuMemHostRegister_v2(driver: _, device: _, address: usize, bytes: usize, flags: u32) {
        assert!(flags & PORTABLE != 0, "pinned memory that other devices cannot use");
        assert!(driver.containing(address).is_none(), "memory is registered twice");
        if bytes == 0 {
            return Err(INVALID_VALUE);
        }
        driver.check_capture_mode()?;
        driver.insert(device, Kind::Registered, address, bytes);
    }

    fn cuMemHostUnregister(driver: _, device: _, address: usize) {
        driver.free_pinned(device, address, |kind| kind == Kind::Registered)?;
    }

    fn cuMemcpyHtoDAsync_v2(
        driver: _,
        device: _,
        to: usize,
        from: usize,
        bytes: usize,
        stream: Handle,
    ) {
        driver.push(device, stream, Work::Copy { to, from, bytes, direction: Direction::Up })?;
    }

    fn cuMemcpyDtoHAsync_v2(
        driver: _,
        device: _,
        to: usize,
        from: usize,
        bytes: usize,
        stream: Handle,
    ) {
        driver.push(device, stream, Work::Copy { to, from, bytes, direction: Direction::Down })?;
    }

    fn cuMemcpyDtoDAsync_v2(
        driver: _,
        device: _,
        to: usize,
        from: usize,
        bytes: usize,
        stream: Handle,
    ) {
        driver.push(
            device,
            stream,
            Work::Copy { to, from, bytes, direction: Direction::Within },
        )?;
    }

    fn cuMemsetD8Async(driver: _, device: _, to: usize, value: u8, bytes: usize, stream: Handle) {
        driver.push(device, stream, Work::Fill { to, value, bytes })?;
    }
);

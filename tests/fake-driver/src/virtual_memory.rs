//! Reserved addresses, and the memory that is mapped at them.
//!
//! A reservation is a heap block, and a mapping is a block of device memory inside it. Memory
//! counts as taken while it is mapped.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;

use crate::memory::Kind;
use crate::report::{OUT_OF_MEMORY, PAGE};
use crate::state::{Driver, Handle, INVALID_VALUE, Table};

pub struct Reservation {
    device: usize,
    start: usize,
    bytes: usize,
}

#[derive(Default)]
pub struct VirtualMemory {
    /// By address.
    reservations: BTreeMap<usize, Reservation>,
    /// The size behind each handle that is not released.
    allocations: Table<usize>,
}

fn layout(bytes: usize) -> Layout {
    assert!(bytes > 0 && bytes.is_multiple_of(PAGE), "a size that is not in whole pages");
    Layout::from_size_align(bytes, PAGE).unwrap()
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: `cuMemAddressReserve` made it with this layout.
        unsafe { alloc::dealloc(self.start as *mut u8, layout(self.bytes)) }
    }
}

impl VirtualMemory {
    pub fn objects(&self) -> usize {
        self.reservations.len() + self.allocations.0.len()
    }

    pub fn clear(&mut self, device: usize) {
        self.reservations.retain(|_, reservation| reservation.device != device);
        self.allocations.clear(device);
    }

    pub fn is_reserved(&self, address: usize) -> bool {
        let before = self.reservations.range(..=address).next_back();
        before.is_some_and(|(start, reservation)| address < start + reservation.bytes)
    }
}

/// `CUmemLocation`, which must name the current device.
fn check_location(location: &[u32], device: usize) {
    assert_eq!(location, [1, device as u32], "a location other than the current device");
}

/// `CUmemAllocationProp`.
fn check_properties(properties: &[u32; 8], device: usize) {
    assert_eq!((&properties[..2], &properties[4..]), (&[1, 0][..], &[0; 4][..]));
    check_location(&properties[2..4], device);
}

impl Driver {
    fn check_mapping(&self, address: usize, bytes: usize) {
        let block = self.blocks.get(&address).filter(|block| block.kind == Kind::Mapped);
        assert_eq!(block.map(|block| block.bytes), Some(bytes), "no whole mapping");
    }
}

in_context!(
    fn cuMemGetAllocationGranularity(
        _: _,
        device: _,
        bytes: &mut usize,
        properties: &[u32; 8],
        _option: i32,
    ) {
        check_properties(properties, device);
        *bytes = PAGE;
    }

    fn cuMemAddressReserve(
        driver: _,
        device: _,
        address: &mut usize,
        bytes: usize,
        alignment: usize,
        wish: usize,
        flags: u64,
    ) {
        assert_eq!((alignment, wish, flags), (0, 0, 0));
        // SAFETY: the layout has a size.
        let start = unsafe { alloc::alloc(layout(bytes)) } as usize;
        assert_ne!(start, 0);
        driver.virtual_memory.reservations.insert(start, Reservation { device, start, bytes });
        *address = start;
    }

    fn cuMemAddressFree(driver: _, _: _, address: usize, bytes: usize) {
        assert!(driver.blocks.range(address..address + bytes).next().is_none(), "still mapped");
        let reservation = driver.virtual_memory.reservations.remove(&address);
        assert_eq!(reservation.map(|it| it.bytes), Some(bytes), "no whole reservation");
    }

    fn cuMemCreate(
        driver: _,
        device: _,
        memory: &mut Handle,
        bytes: usize,
        properties: &[u32; 8],
        _flags: u64,
    ) {
        check_properties(properties, device);
        driver.check_capture_mode()?;
        if layout(bytes).size() > driver.room(device) {
            return Err(OUT_OF_MEMORY);
        }
        *memory = driver.virtual_memory.allocations.add(device, bytes);
    }

    fn cuMemRelease(driver: _, device: _, memory: Handle) {
        driver.virtual_memory.allocations.remove(device, memory);
    }

    fn cuMemMap(
        driver: _,
        device: _,
        address: usize,
        bytes: usize,
        offset: usize,
        memory: Handle,
        _flags: u64,
    ) {
        let known = &mut driver.virtual_memory;
        assert_eq!((offset, bytes), (0, *known.allocations.get(device, memory)));
        assert!(known.is_reserved(address) && known.is_reserved(address + bytes - 1));
        assert!(address.is_multiple_of(PAGE), "a mapping that does not start at a page");
        driver.insert(device, Kind::Mapped, address, bytes);
    }

    // The descriptor is a location and its flags.
    fn cuMemSetAccess(
        driver: _,
        device: _,
        address: usize,
        bytes: usize,
        access: &[u32; 3],
        count: usize,
    ) {
        driver.check_mapping(address, bytes);
        check_location(&access[..2], device);
        assert_eq!((access[2], count), (3, 1), "access other than reading and writing");
        driver.blocks.get_mut(&address).unwrap().ready = true;
    }

    fn cuMemUnmap(driver: _, _: _, address: usize, bytes: usize) {
        driver.check_mapping(address, bytes);
        driver.free_now(address, |kind| kind == Kind::Mapped)?;
    }

    fn cuPointerGetAttribute(driver: _, _: _, memory_type: &mut u32, id: i32, address: usize) {
        assert_eq!(id, 2, "an attribute other than the memory type");
        let block = driver.containing(address).ok_or(INVALID_VALUE)?;
        *memory_type = if block.kind.is_on_device() { 2 } else { 1 };
    }
);

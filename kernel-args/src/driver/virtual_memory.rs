//! Device memory that is mapped between unmapped addresses.

use std::ffi::c_int;

use super::api::call;
use super::context::Current;
use super::relaxed::Relaxed;
use super::release::Release;
use super::status;
use super::sys::{AccessDescriptor, AllocationProperties, Handle, Location};
use crate::{Error, ErrorKind, Result};

impl Current<'_> {
    fn location(self) -> Location {
        const ON_DEVICE: c_int = 1;
        Location { location_type: ON_DEVICE, device: self.cudarc().cu_device() }
    }

    fn allocation_properties(self) -> AllocationProperties {
        const PINNED: c_int = 1;
        let location = self.location();
        AllocationProperties {
            allocation_type: PINNED,
            handle_types: 0,
            location,
            defaults: [0; 2],
        }
    }

    /// The size of which every mapping is a multiple. Fails if the device cannot map memory.
    pub fn page_size(self) -> Result<usize> {
        const VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: c_int = 102;
        const MINIMUM: c_int = 0;
        let (properties, mut bytes) = (self.allocation_properties(), 0);
        if self.device_attribute(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)? == 0 {
            let device = properties.location.device;
            let message = format!("device {device} has no virtual memory management");
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        // SAFETY: both pointers are valid.
        unsafe { call!(self, cuMemGetAllocationGranularity(&mut bytes, &properties, MINIMUM)) }?;
        Ok(bytes)
    }

    /// Whether the driver has memory of any kind at `address`.
    pub fn is_allocated(self, address: u64) -> Result<bool> {
        Ok(self.memory_type(address)?.is_some())
    }

    /// The `CUmemorytype` of the memory at `address`.
    pub(super) fn memory_type(self, address: u64) -> Result<Option<c_int>> {
        const MEMORY_TYPE: c_int = 2;
        let mut memory_type = 0;
        // SAFETY: the attribute is a `u32`, and the address is only looked up.
        match unsafe { call!(self, cuPointerGetAttribute(&mut memory_type, MEMORY_TYPE, address)) }
        {
            Err(error) if error.driver_code() == Some(status::INVALID_VALUE) => Ok(None),
            found => found.map(|()| Some(memory_type as c_int)),
        }
    }
}

/// Device memory with a gap on each side, where any access faults. Its owner drops it only when no
/// work on it is in flight.
pub(crate) struct Mapping {
    pub start: u64,
    pub bytes: usize,
    _release: Release,
}

impl Mapping {
    /// `bytes` and `gap` are multiples of the [page size](Current::page_size).
    pub fn new(current: Current<'_>, _: &Relaxed, bytes: usize, gap: usize) -> Result<Self> {
        const READ_WRITE: c_int = 3;
        let properties = current.allocation_properties();
        let access = AccessDescriptor { location: current.location(), flags: READ_WRITE };
        let (reserved, mut base, mut memory) = (bytes + 2 * gap, 0, Handle::default());
        // SAFETY: the out-pointer is valid.
        unsafe { call!(current, cuMemAddressReserve(&mut base, reserved, 0, 0, 0)) }?;
        // SAFETY: it is called once, when nothing is mapped in the range.
        let free = move |on: Current<'_>| unsafe { call!(on, cuMemAddressFree(base, reserved)) };
        let start = base + gap as u64;
        // SAFETY: the pointers are valid, and the range is inside the reservation. A mapping keeps
        // its memory after the handle is released.
        let mapped = unsafe {
            call!(current, cuMemCreate(&mut memory, bytes, &properties, 0)).and_then(|()| {
                let mapped = call!(current, cuMemMap(start, bytes, 0, memory, 0));
                let released = call!(current, cuMemRelease(memory));
                mapped.map(|()| released)
            })
        };
        let handle_released = mapped.inspect_err(|_| _ = free(current))?;
        let unmap = move |on: Current<'_>| {
            // SAFETY: this is the whole mapping, and its owner is gone.
            unsafe { call!(on, cuMemUnmap(start, bytes)) }.and_then(|()| free(on))
        };
        let mapping = Self { start, bytes, _release: Release::new(current, unmap) };
        handle_released?;
        // SAFETY: the range is mapped, and the list has one entry.
        unsafe { call!(current, cuMemSetAccess(start, bytes, &access, 1)) }.map(|()| mapping)
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes as u64
    }
}

//! Device buffers, host buffers, the order of their uses, and the copies between them.

mod byte_counter;
mod device;
mod host;
mod resources;
mod sizes;
mod tracking;
mod transfer;

pub use device::{AllocationMode, DeviceBuffer, DeviceView, DeviceViewMut};
pub use host::{Fallback, HostAllocator, HostAllocatorBuilder, PinnedBuffer};

pub(crate) use device::{DeviceAllocation, Pool, Region, Temporary};
pub(crate) use host::HostAllocation;
pub(crate) use resources::Memory;
pub(crate) use sizes::{DEVICE_ALIGN, assert_fits_device};
pub(crate) use tracking::Access;
pub(crate) use transfer::{ARENA_BYTES, Arena, Arenas, Span, Staging, Transfers, Way};

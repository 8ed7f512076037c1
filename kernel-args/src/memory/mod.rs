//! Device buffers, host buffers, the order of their uses, and the copies between them.

mod byte_counter;
mod device;
mod fenced;
mod host;
mod logged;
mod resources;
mod sizes;
mod tracking;
mod transfer;

pub use device::{AllocationMode, DeviceBuffer, DeviceView, DeviceViewMut};
pub use host::{Fallback, HostAllocator, HostAllocatorBuilder, PinnedBuffer};

pub(crate) use device::require_any_bytes;
pub(crate) use device::{Block, DeviceAllocation, Elements, Owner, Pool, Region, Reuse};
pub(crate) use fenced::{Comparison, Expected, Fences, Guard};
pub(crate) use host::Copies;
pub(crate) use logged::{Flaws, LaunchLog, LogSetting, Number, Numbers, Reducer, Summary, say};
pub(crate) use resources::Memory;
pub(crate) use sizes::{DEVICE_ALIGN, assert_fits_device, bytes_of};
pub(crate) use tracking::{Access, Flush, Timeline, Waiter, now};
pub(crate) use transfer::{
    ARENA_BYTES, Arena, Arenas, SMALL_BYTES, Span, Staging, Transfers, Way, copy_directly,
};

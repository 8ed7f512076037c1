//! Device buffers, host buffers, and the routes that data takes between them.

mod arena;
mod block;
mod crew;
mod device_buffer;
mod gauge;
mod host_allocator;
mod host_block;
mod host_traits;
mod lane;
mod marks;
mod pinned_buffer;
mod pool;
mod region;
mod route;
mod staging;
mod streaming;
mod tracker;
mod transfer;
mod uses;

use std::sync::Arc;

pub use device_buffer::{DeviceBuffer, DeviceView, DeviceViewMut};
pub use host_allocator::HostAllocator;
pub use host_traits::{Fallback, HostAllocatorBuilder};
pub use pinned_buffer::PinnedBuffer;
pub use pool::AllocationMode;

pub(crate) use arena::{ARENA_BYTES, Arena, Arenas};
pub(crate) use block::{Block, Temporary};
pub(crate) use host_block::HostBlock;
pub(crate) use pool::Pool;
pub(crate) use region::Region;
pub(crate) use staging::Staging;
pub(crate) use transfer::{Span, Transfers};
pub(crate) use uses::Access;

use crate::driver::Device;
use crate::{Element, Error, ErrorKind, Result};

/// What the driver aligns device memory to, and so what we align each part of a block to.
pub(crate) const DEVICE_ALIGN: usize = 256;

/// The memory of one runtime.
pub(crate) struct Memory {
    pub pool: Arc<Pool>,
    pub transfers: Transfers,
    pub arenas: Arenas,
}

impl Memory {
    #[inline]
    pub fn device(&self) -> &Arc<Device> {
        &self.pool.device
    }
}

/// The size of `len` elements.
pub(crate) fn bytes_of<T: Element>(len: usize) -> Result<usize> {
    assert_fits_device::<T>();
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
    bytes.ok_or_else(|| {
        let (name, most) = (std::any::type_name::<T>(), isize::MAX as usize / size_of::<T>());
        let message = format!("{len} elements of `{name}` are too many: the limit is {most}");
        Error::new(ErrorKind::InvalidValue, message)
    })
}

/// Fails the build for an element that device memory cannot hold.
pub(crate) const fn assert_fits_device<T: Element>() {
    const { assert!(size_of::<T>() > 0, "buffer elements cannot be zero-sized") }
    const { assert!(align_of::<T>() <= DEVICE_ALIGN, "buffer elements align to 256 at most") }
}

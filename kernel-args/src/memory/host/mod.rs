//! Host memory that the GPU copies in place, and its allocators.

mod allocation;
mod allocator;
mod copies;
mod options;
mod pinned_buffer;
mod twice_mapped;

pub use allocator::{Fallback, HostAllocator, HostAllocatorBuilder};
pub use pinned_buffer::PinnedBuffer;

pub(crate) use copies::Copies;

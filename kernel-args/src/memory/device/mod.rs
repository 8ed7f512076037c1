//! Device memory: buffers and views, over allocations from a pool.
//!
//! A *block* is memory from the driver, with the record of its uses. An *allocation* is a block
//! that is handed out. When it is dropped, the block goes to the pool's *cache* with that record,
//! so whoever gets it next is ordered behind its old uses like behind any others.

mod allocation;
mod block;
mod buffer;
mod cache;
mod cast;
mod elements;
mod pool;
mod region;
mod sweep;
mod textures;

pub use buffer::{DeviceBuffer, DeviceView, DeviceViewMut};
pub use pool::AllocationMode;

pub(crate) use allocation::{DeviceAllocation, HasPool};
pub(crate) use block::{Block, Owner};
pub(crate) use cast::require_any_bytes;
pub(crate) use elements::Elements;
pub(crate) use pool::{Pool, Reuse};
pub(crate) use region::Region;

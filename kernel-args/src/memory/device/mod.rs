//! Device memory: buffers and views, over allocations from a pool.

mod allocation;
mod buffer;
mod pool;
mod region;

pub use buffer::{DeviceBuffer, DeviceView, DeviceViewMut};
pub use pool::AllocationMode;

pub(crate) use allocation::{DeviceAllocation, Temporary};
pub(crate) use pool::Pool;
pub(crate) use region::Region;

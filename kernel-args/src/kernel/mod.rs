//! What users hold: kernels, functions with their builders, and the settings of a launch.
//!
//! Each has its launch checked, and *packs* it into a [`Call`](crate::call::Call). That is the only
//! generic step, so hundreds of kernels share all that follows.

mod attributes;
mod bound;
mod builder;
pub(crate) mod launch;
mod library;
pub(crate) mod loaded;
mod offline;
mod pack;
mod pending;
pub(crate) mod reach;
mod safe_kernel;
mod safe_slices;

pub use crate::driver::KernelAttributes;
pub use bound::Kernel;
pub use builder::{Function, LaunchBuilder};
pub use launch::Launch;
pub use pending::Pending;
pub use safe_kernel::SafeKernel;

pub(crate) use builder::{MismatchLog, by_name};
pub(crate) use library::library_call;
pub(crate) use loaded::{LoadedKernel, target};

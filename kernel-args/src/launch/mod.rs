//! Kernels that are bound to structs, and their launches.
//!
//! A launch is *packed* into a [`Call`]: its plain values as bytes, and a list of its pointer
//! arguments. The call is *resolved*, which gives each pointer an address, and then *submitted* to
//! a stream or a capture, or recorded by a sequence. One fast path skips the resolving for a launch
//! that needs nothing but addresses. In guard mode, a resolved call is queued by the [`guard`].

pub(crate) mod args;
mod attributes;
mod builder;
mod call;
mod config;
mod contract;
mod guard;
mod kernel;
mod library;
mod limits;
mod lists;
mod loaded;
mod pack;
mod pending;
pub(crate) mod resolve;
pub(crate) mod submit;

pub use crate::driver::KernelAttributes;
pub use args::{AddressMode, PointerList, Sampling, Texture};
pub use args::{In, InOut, Out, Scratch, TensorMap, tiled};
pub use builder::{Function, LaunchBuilder};
pub use config::Launch;
pub use contract::SafeKernel;
pub use kernel::Kernel;
pub use pending::Pending;
pub use submit::Queue;

pub(crate) use builder::MismatchLog;
pub(crate) use call::{Call, Callee, LibraryCall, Site};
pub(crate) use library::library_call;
pub(crate) use loaded::{LoadedKernel, target};

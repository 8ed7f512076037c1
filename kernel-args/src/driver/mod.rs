//! The only place that calls libcuda.
//!
//! No `Drop` here calls the driver: it may run inside a host callback, during a capture or at exit.
//! Each hands its handle to the [`janitor`] instead.

mod api;
mod capture;
mod deferred;
mod device;
mod event;
mod function;
mod graph;
pub(crate) mod janitor;
mod launch;
mod memory;
mod status;
mod stream;
mod tensor_map;
mod thread_exit;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use capture::{Capture, Relaxed};
pub(crate) use deferred::Deferred;
pub(crate) use device::{Device, Limits};
pub(crate) use event::{Event, SharedEvent};
pub(crate) use function::{Function, FunctionLimits, LoadedModule};
pub(crate) use graph::{Graph, GraphBuilder, Node};
pub(crate) use launch::{Attributes, Geometry};
pub(crate) use memory::{HostPtr, MemoryPool, PinnedMemory, Registration};
pub(crate) use stream::{OwnedStream, Stream, StreamKey};
pub(crate) use tensor_map::TiledDescriptor;

/// Locks a mutex whose data stays consistent across a panic, as all of ours does.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
